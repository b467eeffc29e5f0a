"""Assigns unique published names to the tools, prompts and resources of several apps."""

import re

from relay.core.adapt.names import sanitize_name
from relay.core.model.builtin_definitions import BUILTIN_TOOLS
from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.source import LOCAL_PROGRAM, Source
from relay.core.registry.uris import create_uri_alias

MAX_NAME_LENGTH = 64
_MAX_UNUSED_NAMES = 1000

# The published name, by app and then by original name.
NamesByApp = dict[str, dict[str, str]]
# The names that were assigned in one scope, by list kind.
AssignedNames = dict[str, NamesByApp]


def assign_names(
    kind: str, entries: list[CatalogEntry], names: NamesByApp, apps: set[str], preferred: set[str]
) -> None:
    """Set the `name` of each entry. An entry keeps the name that `names` has for it.

    `apps` are all the apps in the scope, and `preferred` are those that win a collision.
    """
    # A socket with no origin is unauthenticated, so it never takes another source's calls.
    ranks = {LOCAL_PROGRAM: 1} | dict.fromkeys(preferred, -1)
    entries = sorted(entries, key=lambda entry: ranks.get(entry.app, 0))
    if kind in ("tools", "prompts"):
        _release_outranked_names(entries, names, ranks)
        _prune_names(entries, names, apps)
        # Within a rank, `a.b` must not take the name of a tool that is really called `a_b`.
        entries.sort(key=lambda entry: (ranks.get(entry.app, 0), not _is_safe(entry.original_name)))
        _assign_unique_names(entries, names)
    else:
        owners: dict[str, str] = {}
        for entry in entries:
            if owners.setdefault(entry.original_name, entry.app) != entry.app:
                entry.name = create_uri_alias(entry.app, entry.original_name)


def prefix_name(source: Source, name: str) -> str:
    """The published name for a `name` that another app has already."""
    label = source.profile.name if source.profile else source.app.rpartition("://")[2]
    return re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_")[:24] + f"_{name}"


def _is_safe(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII))


def _release_outranked_names(
    entries: list[CatalogEntry], names: NamesByApp, ranks: dict[str, int]
) -> None:
    """If an app with a higher rank number has an entry's name, both are named again."""
    if len({ranks.get(app, 0) for app in {*names, *(entry.app for entry in entries)}}) < 2:
        return
    owners = {
        name: (app, original_name)
        for app, app_names in names.items()
        for original_name, name in app_names.items()
    }
    for entry in entries:
        name = sanitize_name(entry.original_name, MAX_NAME_LENGTH, ())
        app, original_name = owners.get(name, (entry.app, ""))
        if ranks.get(app, 0) > ranks.get(entry.app, 0):
            del names[app][original_name], owners[name]
            names.get(entry.app, {}).pop(entry.original_name, None)


def _prune_names(entries: list[CatalogEntry], names: NamesByApp, apps: set[str]) -> None:
    for app in names.keys() - apps:
        del names[app]
    # An app keeps the name of a removed tool. Otherwise a reload could give it to another app.
    listed = {(entry.app, entry.original_name) for entry in entries}
    for app, app_names in names.items():
        unused = [name for name in app_names if (app, name) not in listed]
        for name in unused[:-_MAX_UNUSED_NAMES]:
            del app_names[name]


def _assign_unique_names(entries: list[CatalogEntry], names: NamesByApp) -> None:
    used = {*BUILTIN_TOOLS, *(name for app_names in names.values() for name in app_names.values())}
    for entry in entries:
        app_names = names.setdefault(entry.app, {})
        if (name := entry.original_name) not in app_names:
            candidate = prefix_name(entry.sources[0], name) if name in used else name
            app_names[name] = sanitize_name(candidate, MAX_NAME_LENGTH, used)
            used.add(app_names[name])
        entry.name = app_names[name]
