"""The sources that the hub knows, connected or not, and the catalog of each scope."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from relay.config.app_profile import AppProfile
from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig
from relay.core.model.signal import Signal
from relay.core.model.source import LOCAL_PROGRAM, Source, SourceState
from relay.core.registry.catalog import Catalog
from relay.core.registry.clients import ClientRegistry
from relay.core.registry.definition_validation import validate_definitions
from relay.core.registry.naming import AssignedNames
from relay.core.registry.resource_links import ResourceLinks
from relay.core.registry.source_names import matches_source
from relay.protocol.constants import LIST_FAMILIES
from relay.protocol.rooms import Scope
from relay.util.origins import is_loopback_origin

MAX_CLOSED_TABS = 64
_CLOSED_STATES = ("away", "remembered")
_FAMILY_BY_KIND = {kind: family for family, kinds in LIST_FAMILIES.items() for kind in kinds}


class SourceRegistry:
    def __init__(self, host: Host, config: HubConfig, clients: ClientRegistry) -> None:
        self._host, self._config, self._clients = host, config, clients
        self.by_id: dict[str, Source] = {}
        self.assigned_names: dict[str, AssignedNames] = {}  # by `Scope.key`
        self.resource_links = ResourceLinks()
        self._catalogs: dict[Scope, Catalog] = {}
        self._startup_callbacks: list[Callable[[], None]] = []
        self.catalog_changed: Signal[()] = Signal()
        # A connected source has listed its tools. It precedes `catalog_changed`.
        self.tools_listed: Signal[Source] = Signal()
        # A new tab has connected. The list holds the closed tabs of its app.
        self.tab_opened: Signal[Source, list[Source]] = Signal()
        # The profile or the published names of these sources, by which rules match, may differ.
        self.identities_changed: Signal[list[Source]] = Signal()

    # Queries

    def get_catalog(self, scope: Scope) -> Catalog:
        if (catalog := self._catalogs.get(scope)) is None:
            sources = [s for s in self.list_in_scope(scope) if s.state != "unapproved"]
            settings = self._config.settings
            patterns = [pattern for pattern, options in settings.sources.items() if options.prefer]
            preferred_apps = {
                s.app for s in sources for pattern in patterns if matches_source(pattern, s)
            }
            assigned_names = self.assigned_names.setdefault(scope.key, {})
            catalog = self._catalogs[scope] = Catalog(sources, assigned_names, preferred_apps)
            if settings.rules:
                self.identities_changed.emit(sources)
        return catalog

    def list_published_names(self, source: Source, kind: str, original_name: str) -> list[str]:
        tables = (names.get(kind, {}).get(source.app, {}) for names in self.assigned_names.values())
        return [table[original_name] for table in tables if original_name in table]

    def find_resource(self, scope: Scope, uri: str) -> CatalogEntry | None:
        return self.get_catalog(scope).find_resource(uri, self.resource_links.get_app(scope, uri))

    def list_in_scope(self, scope: Scope) -> list[Source]:
        return [source for source in self.by_id.values() if source.is_in_scope(scope)]

    def list_by_app(self, app: str) -> list[Source]:
        return [source for source in self.by_id.values() if source.app == app]

    def list_by_name(self, name: str, *, is_restrictive: bool = False) -> list[Source]:
        sources = self.by_id.values()
        return [s for s in sources if matches_source(name, s, is_restrictive=is_restrictive)]

    def list_rooms(self) -> list[str]:
        source_rooms = (source.room or "" for source in self.by_id.values())
        client_rooms = (client.room for client in self._clients.by_id.values())
        return sorted({"", *source_rooms, *client_rooms})

    def is_reconnect_expected(self, source: Source, now: float) -> bool:
        timeout = self._config.settings.calls.wait_for_tab
        return source.state == "away" and now - source.state_changed_at < timeout

    def call_after_startup(self, callback: Callable[[], None]) -> None:
        """Run `callback` once each new server has started, or its `startup_deadline` has passed."""
        self._startup_callbacks.append(callback)
        self._run_startup_callbacks()

    # Changes

    def add_source(self, source: Source) -> None:
        """`source` replaces a source with the same id, and keeps its lists until it has its own."""
        if previous := self.by_id.get(source.id):
            self._inherit_lists(source, previous)
        elif source.is_tab:
            self._link_predecessors(source)
        self.by_id[source.id] = source
        self._identify_app(source)
        source.state_changed_at = self._host.now()
        self.invalidate_catalogs(source)

    def remove_source(self, source: Source) -> None:
        if self.by_id.get(source.id) is source:
            del self.by_id[source.id]
            families = [name for kind, name in _FAMILY_BY_KIND.items() if source.get_list(kind)]
            self.invalidate_catalogs(source, *families)

    def set_list(self, source: Source, kind: str, entries: list[Any], error: str = "") -> None:
        """Replace one of the source's lists. `error` says why `entries` may be incomplete."""
        valid_entries, errors = validate_definitions(kind, entries)
        self.set_list_errors(source, kind, [error, *errors] if error else errors)
        previous = source.get_list(kind)
        if kind == "tools":
            # An unchanged tool keeps its compiled schema.
            for name, tool in valid_entries.items():
                if name in previous and previous[name].definition == tool.definition:
                    valid_entries[name] = previous[name]
            source.tools = valid_entries
            self._identify_app(source)
            if source.state not in ("remembered", "unapproved"):
                self.tools_listed.emit(source)
                self._evict_conflicting_tabs(source)
        else:
            source.items = {**source.items, kind: valid_entries}
        # Clients are notified of pairing even if the list equals the cached one.
        if valid_entries != previous or (kind == "tools" and source.state == "starting"):
            self.invalidate_catalogs(source, _FAMILY_BY_KIND[kind])

    def set_list_errors(self, source: Source, kind: str, errors: list[str]) -> None:
        if errors != source.errors_by_list.get(kind, []):
            source.errors_by_list[kind] = errors
            for error in errors:
                self._host.log_event(source.id, error)
            self._host.mark_changed("status")

    def set_state(self, source: Source, state: SourceState, detail: str = "") -> None:
        if (source.state, source.detail) == (state, detail):
            return
        previous_state, source.state, source.detail = source.state, state, detail
        if state != previous_state:
            source.state_changed_at = self._host.now()
            self._host.log_event(source.id, f"{source.title} is {state}. {detail}".strip())
        self.invalidate_catalogs(source, *(LIST_FAMILIES if previous_state == "unapproved" else ()))

    def set_profile(self, source: Source, profile: AppProfile | None) -> None:
        if profile != source.candidate_profile:
            source.candidate_profile, source.profile = profile, None
            self._identify_app(source)
            self.identities_changed.emit([source])
            self.invalidate_catalogs(source, "tools")

    def set_room(self, source: Source, room: str) -> None:
        previous_room, source.room = source.room, room
        self._clients.notify_lists_changed(previous_room, *LIST_FAMILIES)
        self.invalidate_catalogs(source, *LIST_FAMILIES)

    def invalidate_catalogs(self, source: Source | None, *families: str) -> None:
        """Notify the clients that see `source`, or all clients, that `families` have changed."""
        self._catalogs.clear()
        self._clients.notify_lists_changed(source.room if source else None, *families)
        self._host.mark_changed("catalog")
        self._host.mark_changed("catalog_cache")
        self.catalog_changed.emit()
        self._run_startup_callbacks()

    def tick(self, now: float) -> None:
        sources = list(self.by_id.values())
        for source in sources:
            source.tick(now)
        self._run_startup_callbacks()
        self._prune_closed_tabs(sources, now)

    def _run_startup_callbacks(self) -> None:
        if not self._startup_callbacks:
            return
        now = self._host.now()
        if not any(s.state == "starting" and now < s.startup_deadline for s in self.by_id.values()):
            while self._startup_callbacks:
                self._startup_callbacks.pop(0)()

    def _inherit_lists(self, source: Source, previous: Source) -> None:
        source.tools, source.items = previous.tools, previous.items
        source.candidate_profile = source.candidate_profile or previous.candidate_profile
        source.page.url = source.page.url or previous.page.url
        if previous.state == "remembered" and previous.instructions is not None:
            source.instructions, source.startup_deadline = previous.instructions, 0.0
        self.identities_changed.emit([source])
        if previous.room != source.room:
            self._clients.notify_lists_changed(previous.room, *LIST_FAMILIES)

    def _link_predecessors(self, tab: Source) -> None:
        closed_tabs = [s for s in self.list_by_app(tab.app) if s.state in _CLOSED_STATES]
        if tab.state != "remembered":
            self.tab_opened.emit(tab, closed_tabs)
        for other in closed_tabs:
            if other.state == "away" and other.is_in_scope(Scope(tab.room or "")):
                earlier_ids = islice(other.page.predecessor_ids, MAX_CLOSED_TABS)
                tab.page.predecessor_ids |= {other.id, *earlier_ids}

    def _identify_app(self, source: Source) -> None:
        """Apply the candidate profile, unless the source may be another app."""
        if (candidate := source.candidate_profile) is None:
            return
        is_identified = not is_loopback_origin(source.app) or all(
            name in source.tools for name in candidate.signature_tools
        )
        if source.profile != (profile := candidate if is_identified else None):
            source.profile = profile
            self.identities_changed.emit([source])
        if source.is_tab and source.title in (source.app, candidate.title):
            source.title = candidate.title if is_identified else source.app

    def _prune_closed_tabs(self, sources: list[Source], now: float) -> None:
        """An app's tools stay listed through its latest tab, so only earlier tabs are removed."""
        closed_tabs = [s for s in sources if s.is_tab and s.state in _CLOSED_STATES]
        if not closed_tabs:
            return
        latest_by_app = {
            (source.room, source.app): source
            for source in sorted(sources, key=lambda s: (s.is_connected, s.connected_at))
            if source.state != "unapproved"
        }
        for index, tab in enumerate(sorted(closed_tabs, key=lambda s: -s.connected_at)):
            is_superseded = latest_by_app[tab.room, tab.app] is not tab or not tab.tools
            is_obsolete = is_superseded and not self.is_reconnect_expected(tab, now)
            if is_obsolete or index >= MAX_CLOSED_TABS:
                self.remove_source(tab)
        used_keys = {
            Scope(room, is_confined).key
            for room in self.list_rooms()
            for is_confined in (False, True)
        }
        for key in self.assigned_names.keys() - used_keys:
            del self.assigned_names[key]

    def _evict_conflicting_tabs(self, tab: Source) -> None:
        """Remove closed apps that have the names of `tab`, unless a client is bound to them."""
        if not tab.is_tab or tab.room is None or tab.app == LOCAL_PROGRAM:
            return
        now = self._host.now()
        named_tools = self.assigned_names.get(tab.room, {}).get("tools", {}).get(tab.app, {})
        new_names = tab.tools.keys() - named_tools.keys()
        sources = self.list_in_scope(Scope(tab.room))
        used_apps = {s.app for s in sources if s.is_connected or self.is_reconnect_expected(s, now)}
        used_apps.update(app for client in self._clients.by_id.values() for app in client.tab_ids)
        for source in sources:
            if source.is_tab and source.app not in used_apps and new_names & source.tools.keys():
                del self.by_id[source.id]
                self._catalogs.clear()
