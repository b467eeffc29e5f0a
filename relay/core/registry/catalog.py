"""The tools, resources and prompts of one scope, with the sources that provide each."""

import zlib
from functools import cached_property

import msgspec

from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.core.registry.naming import AssignedNames, assign_names
from relay.core.registry.uris import create_uri_alias, matches_uri_template
from relay.protocol.constants import LIST_KINDS
from relay.protocol.jsonrpc import Json

_RESOURCE_KINDS = ("resources", "resourceTemplates")


class Catalog:
    """A snapshot. `assigned_names` is updated, so that the next snapshot has the same names."""

    def __init__(
        self, sources: list[Source], assigned_names: AssignedNames, preferred_apps: set[str]
    ) -> None:
        self.sources, self.preferred_apps = sources, preferred_apps
        self.has_tab = any(source.is_tab and source.is_connected for source in sources)
        apps = {source.app for source in sources}
        self.entries: dict[str, dict[str, CatalogEntry]] = {}
        for kind in LIST_KINDS:
            entries = _merge_lists(kind, sources)
            assign_names(kind, entries, assigned_names.setdefault(kind, {}), apps, preferred_apps)
            for entry in entries:
                entry.sources.sort(key=_is_disconnected)
            self.entries[kind] = {entry.name: entry for entry in entries}
        self.tools = self.entries["tools"]

    def list_definitions(self, kind: str) -> list[Json]:
        """The resources, templates or prompts, each under its published name."""
        name_key = LIST_KINDS[kind][1]
        return [
            {**entry.sources[0].items[kind][entry.original_name], name_key: entry.name}
            for entry in self.entries[kind].values()
        ]

    def find_resource(self, uri: str, linking_app: str | None) -> CatalogEntry | None:
        """Where to read `uri`. `linking_app` is the app whose result linked to it, if any."""
        for kind in _RESOURCE_KINDS:
            if entry := self.entries[kind].get(uri):
                return entry
        for app in dict.fromkeys(source.app for source in self.sources):
            original_uri = uri.removeprefix(create_uri_alias(app, ""))
            if original_uri != uri or app == linking_app:
                return self._create_entry(uri, original_uri, app)
        for template, entry in self.entries["resourceTemplates"].items():
            if matches_uri_template(template, uri):
                return CatalogEntry(uri, uri, entry.app, entry.sources)
        apps = {s.app for s in self.sources if any(_refers_to(t, uri) for t in s.tools.values())}
        apps = apps or {s.app for s in self.sources if any(map(s.items.get, _RESOURCE_KINDS))}
        return self._create_entry(uri, uri, apps.pop()) if len(apps) == 1 else None

    def find_unlisted_tool(self, name: str) -> CatalogEntry | None:
        """An entry for `name`, if exactly one app may accept tools that it does not list."""
        apps = {source.app for source in self.sources if source.has_unlisted_tools}
        return self._create_entry(name, name, apps.pop()) if len(apps) == 1 else None

    @cached_property
    def collisions(self) -> list[tuple[CatalogEntry, CatalogEntry]]:
        """Each entry that was renamed, with the other app's entry that has its original name."""
        return [
            (entry, winner)
            for entries in self.entries.values()
            for entry in entries.values()
            if (winner := entries.get(entry.original_name, entry)).app != entry.app
        ]

    @cached_property
    def secret_names(self) -> frozenset[str]:
        tools = (tool for source in self.sources for tool in source.tools.values())
        return frozenset(name for tool in tools for name in tool.secret_names)

    @cached_property
    def checksum(self) -> str:
        tools = [(name, entry.tool.definition) for name, entry in sorted(self.tools.items())]
        return f"{zlib.crc32(msgspec.json.encode(tools, order='sorted')):08x}"

    def _create_entry(self, name: str, original_name: str, app: str) -> CatalogEntry:
        sources = [source for source in self.sources if source.app == app]
        return CatalogEntry(name, original_name, app, sorted(sources, key=_is_disconnected))


def _merge_lists(kind: str, sources: list[Source]) -> list[CatalogEntry]:
    entries: dict[tuple[str, str], CatalogEntry] = {}
    for source in sources:
        for name in source.get_list(kind):
            if entry := entries.get((source.app, name)):
                entry.sources.append(source)
            else:
                entries[source.app, name] = CatalogEntry(name, name, source.app, [source])
    return list(entries.values())


def _is_disconnected(source: Source) -> bool:
    return not source.is_connected


def _refers_to(tool: Tool, uri: str) -> bool:
    """Whether the tool's `_meta` contains `uri`, as it does for the page of an MCP App."""
    meta = tool.definition.get("_meta")
    return bool(meta) and msgspec.json.encode(uri) in msgspec.json.encode(meta)
