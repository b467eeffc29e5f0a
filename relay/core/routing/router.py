"""Finds the source of a call, and the source's own name for what is called."""

from msgspec import Struct

from relay.core.model.call import LIST_KIND_BY_METHOD, Call
from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.client import Client
from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.core.registry.catalog import Catalog
from relay.core.registry.naming import prefix_name
from relay.core.registry.source_names import matches_source
from relay.core.registry.sources import SourceRegistry
from relay.core.routing.affinity import TabAffinity
from relay.core.routing.guidance import Guidance, describe_tabs
from relay.core.routing.tool_lists import ToolLists
from relay.protocol.constants import RESOURCE_NOT_FOUND
from relay.protocol.jsonrpc import INVALID_PARAMS, RpcError
from relay.protocol.relay_errors import RelayError
from relay.util.similarity import find_similar_names
from relay.util.text import truncate_text

# How long a call with an unknown name waits for a newly connected source to list its tools.
_LIST_TIMEOUT_SECONDS = 5.0
_MISSPELLING_SIMILARITY = 0.85


class Route(Struct, gc=False):
    source: Source
    name: str  # as the catalog has it
    original_name: str  # as the source has it
    tool: Tool | None


class Router:
    def __init__(
        self,
        host: Host,
        config: HubConfig,
        sources: SourceRegistry,
        tool_lists: ToolLists,
        affinity: TabAffinity,
        guidance: Guidance,
        builtin_source: Source,
    ) -> None:
        self._host, self._config, self._sources = host, config, sources
        self._tool_lists, self._affinity, self._guidance = tool_lists, affinity, guidance
        self._builtin_source = builtin_source

    def resolve_route(self, call: Call) -> Route | None:
        """The call's route, or None while a source has yet to connect or to list its tools.

        Sets `call.source` once the choice is final. Raises `RelayError` or `RpcError` if there is
        no route.
        """
        is_tool_call = call.method == "tools/call"
        if is_tool_call and (builtin_tool := self._builtin_source.tools.get(call.name)):
            call.source = self._builtin_source
            return Route(call.source, call.name, call.name, builtin_tool)
        catalog = self._sources.get_catalog(call.client.scope)
        is_replay = is_tool_call and call.allowed_sources
        entry = _find_in_allowed_source(catalog, call) if is_replay else None
        entry = entry or self._find_entry(catalog, call)
        if entry is None or (call.source and call.source.app != entry.app):
            self._raise_unless_expected(catalog, call)
            return None
        if (source := self._select_source(call, entry)) is None:
            return None
        if source not in entry.sources:
            if source.state != "ready":
                return None
            raise RelayError(
                "not-found",
                f"This client's tab has no {truncate_text(call.name, 80)}. Another tab of the app"
                " has: to move to it, call relay_call with its `tab`.",
                tabs=describe_tabs(entry.sources),
            )
        tool = source.get_tool(entry.original_name) if is_tool_call else None
        return Route(source, entry.name, entry.original_name, tool)

    def is_available(self, source: Source) -> bool:
        """Whether a call can be sent now. Raises `RelayError` if it should not wait either."""
        if source.state in ("failed", "remembered"):
            reason = source.detail or "It has not started."
            raise RelayError(
                "no-tab", f"Not sent: {source.title} is not running. {reason} Tell the user."
            )
        if source.state != "unresponsive":
            return source.state == "ready"
        silent_seconds = self._host.now() - source.last_message_at
        # A server that handles one request at a time sends nothing while it works.
        if not source.is_tab or silent_seconds < self._config.settings.calls.unresponsive_after:
            return True
        raise RelayError(
            "no-tab",
            f"Not sent: {source.title} has not responded for {silent_seconds:.0f} s."
            " Ask the user to bring the tab to the front, then try again.",
        )

    def create_missing_source_error(self, call: Call) -> RelayError:
        """The error for a call whose source did not connect."""
        if call.source and not call.source.is_tab:
            message = f"Not sent: {call.source.title} did not start. Tell the user."
            return RelayError("no-tab", message)
        entry = self._find_entry(self._sources.get_catalog(call.client.scope), call)
        return self._affinity.create_closed_tab_error(call.client, entry.sources if entry else [])

    def _select_source(self, call: Call, entry: CatalogEntry) -> Source | None:
        client = call.client
        if call.source and self._may_follow_successor(call, call.source):
            call.source = None
        if call.source:
            # A reconnection may have replaced the object.
            source = self._sources.by_id.get(call.source.id)
            if source is None or not source.is_in_scope(client.scope):
                raise self.create_missing_source_error(call)
            call.source = source
            return source
        source = self._affinity.select_source(client, entry, call.requested_tab_id)
        if source and (not source.is_tab or client.tab_ids.get(source.app) == source.id):
            call.source = source
        return source

    def _may_follow_successor(self, call: Call, tab: Source) -> bool:
        """A call moves to its client's new tab, unless it was meant or approved for the old one."""
        is_pinned = call.requested_tab_id or call.send_count or call.prompt
        return (
            tab.state == "away"
            and call.state == "queued"
            and not is_pinned
            and call.client.tab_ids.get(tab.app) == tab.id
            and self._affinity.has_successor(call.client, tab.app)
        )

    def _find_entry(self, catalog: Catalog, call: Call) -> CatalogEntry | None:
        name, kind, client = call.name, LIST_KIND_BY_METHOD[call.method], call.client
        if kind == "resources":
            return self._sources.find_resource(client.scope, name)
        entries = catalog.entries[kind]
        if kind == "tools" and name not in entries and not client.is_interactive:
            name = self._tool_lists.get_tool_list(client, call.protocol).aliases.get(name, name)
        if name in entries:
            return entries[name]
        if not any(name in source.get_list(kind) for source in catalog.sources):
            return self._find_unlisted_tool(catalog, call) if kind == "tools" else None
        # An original name that had to be changed is accepted while it is unambiguous.
        matches = [entry for entry in entries.values() if entry.original_name == name]
        return matches[0] if len(matches) == 1 else None

    def _find_unlisted_tool(self, catalog: Catalog, call: Call) -> CatalogEntry | None:
        entry = catalog.find_unlisted_tool(call.name)
        if entry is None or call.requested_tab_id or call.source:
            return entry
        # The name may be a misspelling of another app's tool, or one that is about to be listed.
        other_names = [name for name, other in catalog.tools.items() if other.app != entry.app]
        is_misspelling = find_similar_names(call.name, other_names, 1, _MISSPELLING_SIMILARITY)
        return None if is_misspelling or self._is_list_pending(catalog) else entry

    def _raise_unless_expected(self, catalog: Catalog, call: Call) -> None:
        """The catalog lacks the call's name. Return only if a source may still list it."""
        if call.source and call.source.state != "ready":
            if self._sources.by_id.get(call.source.id) is not call.source:
                raise self.create_missing_source_error(call)
        elif not (self._is_tab_pending(call.client) or self._is_list_pending(catalog)):
            raise self._create_unknown_name_error(catalog, call)

    def _is_tab_pending(self, client: Client) -> bool:
        """After a hub restart, the client's tab may list tools that were never cached."""
        tabs = map(self._sources.by_id.get, client.tab_ids.values())
        is_missing = any(tab is None or tab.state == "remembered" for tab in tabs)
        return is_missing and self._host.now() < client.tab_reconnect_deadline

    def _is_list_pending(self, catalog: Catalog) -> bool:
        now = self._host.now()
        return any(
            source.state == "starting" and now - source.state_changed_at < _LIST_TIMEOUT_SECONDS
            for source in catalog.sources
        )

    def _create_unknown_name_error(self, catalog: Catalog, call: Call) -> RelayError | RpcError:
        name = truncate_text(call.name, 200)
        if call.method == "resources/read":
            return RpcError(RESOURCE_NOT_FOUND, f"Unknown resource: {name}", {"uri": call.name})
        if call.method == "prompts/get":
            return RpcError(INVALID_PARAMS, f"Unknown prompt: {name}")
        if not any(source.is_connected for source in catalog.sources):
            return self._guidance.create_no_tab_error(call.client, None)
        message = self._guidance.describe_unknown_tool(call.client, name)
        if call.is_wrapped:
            return RelayError("not-found", message)
        return RpcError(INVALID_PARAMS, message)


def _find_in_allowed_source(catalog: Catalog, call: Call) -> CatalogEntry | None:
    """The tool of a replay's source, although a name collision may have begun or ended since."""
    for source_name in call.allowed_sources:
        for source in catalog.sources:
            if matches_source(source_name, source):
                entries = [entry for entry in catalog.tools.values() if entry.app == source.app]
                by_name = {e.original_name: e for e in entries} | {e.name: e for e in entries}
                unprefixed_name = call.name.removeprefix(prefix_name(source, ""))
                if entry := by_name.get(call.name) or by_name.get(unprefixed_name):
                    return entry
    return None
