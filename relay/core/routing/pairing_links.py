"""Creates the URL that the user opens to pair a tab."""

from typing import NamedTuple
from urllib.parse import quote, urlencode

from relay.core.model.client import Client
from relay.core.model.hub_state import HubConfig, HubHealth
from relay.core.model.source import LOCAL_PROGRAM, PAGE_SCRIPT_ADAPTER, STREET_ADAPTER, Source
from relay.core.pairing.authorization import Pairing
from relay.core.registry.clients import ClientRegistry
from relay.core.registry.sources import SourceRegistry
from relay.protocol.rooms import Scope
from relay.util.errors import UserError
from relay.util.origins import parse_origin

# Both the page script and 3DStreet accept this form, which also survives a reload of 3DStreet.
_GENERIC_LINK = "{origin}/?mcp={port}{room}#mcp={port}"


class _Destination(NamedTuple):
    origin: str
    tab: Source | None  # the latest tab from that origin


class PairingLinks:
    def __init__(
        self,
        config: HubConfig,
        health: HubHealth,
        sources: SourceRegistry,
        clients: ClientRegistry,
        pairing: Pairing,
    ) -> None:
        self._config, self._health = config, health
        self._sources, self._clients, self._pairing = sources, clients, pairing

    def create_link(self, client: Client | None, tab: Source | None = None) -> str:
        """A link without a pairing code, to the page of `tab` if possible.

        It is empty if no app is known, or if another program has the port and would get the tab.
        """
        destination: _Destination | None
        if tab and _has_verified_origin(tab) and not (client and client.origin):
            destination = _Destination(tab.app, tab)
        else:
            destination = self._find_destination(client)
        if destination is None or not self._health.is_listening:
            return ""
        return self._format_link(destination, client.room if client else "")

    def create_link_with_code(self, url: str | None, room: str, public_url: str | None) -> str:
        """A link for the user, with a single-use code if its page accepts one.

        `url` defaults to the current app. `public_url` is the hub's address for other machines.
        """
        if not self._health.is_listening:
            raise UserError(self._health.port_error)
        destination = _Destination(parse_origin(url), None) if url else self._find_destination(None)
        if destination is None:
            raise UserError(
                "No web app has paired yet, so there is no default link. Give the page's URL:"
                " `tabrelay link URL`, or L in the dashboard."
            )
        origin, tab = destination
        if tab:
            uses_page_script = tab.page.adapter_name == PAGE_SCRIPT_ADAPTER
        else:
            profile = self._config.find_app_profile(origin)
            uses_page_script = bool(url) and not (profile and profile.link)
        if not uses_page_script and not public_url:
            return self._format_link(destination, room)
        page_url = url or (tab and tab.page.url) or f"{origin}/"
        code = self._pairing.create_code(room)
        return self._format_script_link(page_url.strip(), room, public_url, code)

    def _find_destination(self, client: Client | None) -> _Destination | None:
        scope = client.scope if client else Scope()
        # The holder of a token is not told which sites the user has open in other rooms.
        is_remote = bool(client and client.token_id)
        sources = self._sources.list_in_scope(scope) if is_remote else self._sources.by_id.values()
        tabs = sorted(
            filter(_has_verified_origin, sources),
            key=lambda tab: (tab.room == scope.room, tab.connected_at),
            reverse=True,
        )
        clients = [client] if client else reversed(self._clients.by_id.values())
        origin = next((c.origin for c in clients if c.origin), tabs[0].app if tabs else None)
        if origin is None and not scope.is_confined:
            origin = next(reversed(self._pairing.trust.origins), None)
        if origin is None and not self._has_custom_setup():
            profiles = self._config.app_profiles.values()
            origin = next(profile.origins[0] for profile in profiles if profile.link)
        if origin is None:
            return None
        return _Destination(origin, next((tab for tab in tabs if tab.app == origin), None))

    def _has_custom_setup(self) -> bool:
        """Whether anything indicates which apps the user connects, so that no default applies."""
        listen = self._config.settings.listen
        has_extra_port = listen.webmcp_local_relay or listen.xrblocks
        return bool(self._sources.by_id or has_extra_port or self._pairing.list_pending_origins())

    def _format_link(self, destination: _Destination, room: str) -> str:
        (origin, tab), port = destination, self._config.port
        if tab and tab.page.adapter_name != STREET_ADAPTER:
            page_url = tab.page.url or f"{origin}/"
            uses_page_script = tab.page.adapter_name == PAGE_SCRIPT_ADAPTER
            return self._format_script_link(page_url, room) if uses_page_script else page_url
        profile = self._config.find_app_profile(origin)
        if profile and profile.link:
            return profile.link.format(origin=origin, port=port)
        room_parameter = room and f"&room={quote(room, '')}"
        return _GENERIC_LINK.format(origin=origin, port=port, room=room_parameter)

    def _format_script_link(
        self, page_url: str, room: str, hub_url: str | None = None, code: str = ""
    ) -> str:
        base_url, _, fragment = page_url.partition("#")
        parameters = {"relay": hub_url or f"ws://127.0.0.1:{self._config.port}"}
        query = urlencode(parameters | ({"room": room} if room else {}), safe=":/")
        fragment = "&".join(filter(None, [fragment, code and f"tabrelay-code={code}"]))
        return f"{base_url}{'&' if '?' in base_url else '?'}{query}{fragment and '#'}{fragment}"


def _has_verified_origin(source: Source) -> bool:
    return source.is_tab and source.app != LOCAL_PROGRAM and not source.page.claimed_origin
