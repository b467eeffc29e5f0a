"""Selects among the tabs of one app. A client stays bound to its tab, or to its one successor."""

from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.client import REPLACED_TAB, Client
from relay.core.model.host import Host
from relay.core.model.source import Source
from relay.core.registry.sources import SourceRegistry
from relay.core.routing.guidance import Guidance, describe_tabs
from relay.protocol.relay_errors import RelayError
from relay.util.text import truncate_text


class TabAffinity:
    def __init__(self, host: Host, sources: SourceRegistry, guidance: Guidance) -> None:
        self._host, self._sources, self._guidance = host, sources, guidance

    def select_source(
        self, client: Client, entry: CatalogEntry, requested_tab_id: str | None
    ) -> Source | None:
        """A source of the entry's app, or None while the client's tab has yet to reconnect.

        Binds the client to a tab that it selects. Raises `RelayError` if none is acceptable.
        """
        if not entry.sources[0].is_tab:
            return entry.sources[0]
        bound_id = client.tab_ids.get(entry.app)
        if not (tab_id := requested_tab_id or bound_id):
            return self._select_first_tab(client, entry)
        tab = self._sources.by_id.get(tab_id)
        may_move = not requested_tab_id and not (tab and tab.state == "ready")
        if may_move and self.has_successor(client, entry.app):
            return self._bind_successor(client, entry.app)
        is_reachable = tab and tab.room == client.room and tab.app == entry.app
        if tab and is_reachable and tab.state not in ("remembered", "unapproved"):
            if tab_id != bound_id:
                self.bind_tab(client, tab)
            return tab
        if tab_id != bound_id:
            raise RelayError(
                "not-found",
                f"No tab {truncate_text(tab_id, 80)} has this tool. Choose one of `tabs`.",
                tabs=describe_tabs(entry.sources),
            )
        if self._is_awaiting_tabs(client):
            return None
        raise self.create_closed_tab_error(client, entry.sources)

    def bind_tab(self, client: Client, tab: Source) -> None:
        client.tab_ids[tab.app] = tab.id
        client.save_state()
        self._host.mark_changed("status")

    def has_successor(self, client: Client, app: str) -> bool:
        """Whether the client's tab has closed, and another tab of `app` has opened since."""
        bound_id = client.tab_ids.get(app)
        bound_tab = self._sources.by_id.get(bound_id or "")
        if bound_tab and bound_tab.state != "away":
            return False
        open_tabs = self._list_open_tabs(client, app)
        return any(bound_id in tab.page.predecessor_ids for tab in open_tabs)

    def describe_ambiguity(self, client: Client) -> str:
        """Why the client's calls get `ambiguous-tab`, or "" if they do not."""
        for app in filter(None, (*client.tab_ids, client.ambiguous_app)):
            tab_count = len(self._list_open_tabs(client, app))
            if app not in client.tab_ids:
                if tab_count > 1:
                    return f"{tab_count} tabs of {app} are open, and it has chosen none."
            elif tab_count and self._has_lost_tab(client, app, tab_count):
                others = "another is" if tab_count == 1 else f"{tab_count} others are"
                return f"Its tab of {app} has closed, and {others} open."
        return ""

    def create_closed_tab_error(self, client: Client, tabs: list[Source]) -> RelayError:
        others = [tab for tab in tabs if tab.is_connected and tab.id != client.tab_ids.get(tab.app)]
        if not others:
            return self._guidance.create_no_tab_error(client, tabs[0] if tabs else None)
        self._host.mark_changed("status")
        return RelayError(
            "ambiguous-tab",
            "Not sent: the tab that this client worked in has closed, and another may hold other"
            " work. If one of `tabs` is right, call relay_call with it as `tab`.",
            tabs=describe_tabs(others),
        )

    def _select_first_tab(self, client: Client, entry: CatalogEntry) -> Source | None:
        open_tabs = [tab for tab in entry.sources if tab.is_connected]
        if len(open_tabs) > 1:
            client.ambiguous_app = entry.app
            self._host.mark_changed("status")
            raise RelayError(
                "ambiguous-tab",
                "Several tabs have this tool. Call relay_call with `tab` set to one of `tabs`.",
                tabs=describe_tabs(open_tabs),
            )
        if open_tabs:
            self.bind_tab(client, open_tabs[0])
            return open_tabs[0]
        away_tab = next((tab for tab in entry.sources if tab.state == "away"), None)
        if away_tab or self._is_awaiting_tabs(client):
            return away_tab
        raise self._guidance.create_no_tab_error(client, entry.sources[0])

    def _bind_successor(self, client: Client, app: str) -> Source:
        open_tabs = self._list_open_tabs(client, app)
        if len(open_tabs) > 1:
            raise self.create_closed_tab_error(client, open_tabs)
        client.load_ids[open_tabs[0].id] = REPLACED_TAB
        self.bind_tab(client, open_tabs[0])
        return open_tabs[0]

    def _has_lost_tab(self, client: Client, app: str, open_tab_count: int) -> bool:
        if self.has_successor(client, app):
            return open_tab_count > 1
        tab = self._sources.by_id.get(client.tab_ids[app])
        if tab and tab.room == client.room and tab.state != "remembered":
            is_expected = self._sources.is_reconnect_expected(tab, self._host.now())
            return tab.state == "away" and not is_expected
        return not self._is_awaiting_tabs(client)

    def _is_awaiting_tabs(self, client: Client) -> bool:
        """After a hub restart, a client reconnects before its tab does."""
        return self._host.now() < client.tab_reconnect_deadline

    def _list_open_tabs(self, client: Client, app: str) -> list[Source]:
        sources = self._sources.list_in_scope(client.scope)
        return [s for s in sources if s.is_tab and s.app == app and s.is_connected]
