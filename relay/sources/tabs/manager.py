"""Attaches each authorized socket to a new or a known tab, and applies the user's decisions."""

import asyncio
from functools import partial
from hashlib import blake2b

from relay.core.model.source import LOCAL_PROGRAM, TAB_ID_PREFIX, Source
from relay.core.pairing.authorization import PairingGrant
from relay.core.pairing.trust import TabCredential
from relay.core.registry.source_names import CLAIM_SEPARATOR
from relay.core.relay import Relay
from relay.protocol.rooms import validate_room_name
from relay.sources.tabs.adapters.base import TabAdapter, TabIdentity
from relay.sources.tabs.close_codes import REPLACED, REVOKED, UNPAIRED
from relay.sources.tabs.tab import Tab
from relay.storage import trust
from relay.util.errors import UserError
from relay.util.text import truncate_text

_SAVE_RETRY_SECONDS = 1.0
# Appended to the key of a page whose duplicate is connected already.
_DUPLICATE_SUFFIX = "+"


class TabManager:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._adapters: dict[Tab, TabAdapter] = {}  # of the tabs that have a socket
        self._page_keys: dict[TabAdapter, str | None] = {}

    def authorize_socket(
        self,
        adapter_type: type[TabAdapter],
        origin: str | None,
        query: dict[str, str],
        *,
        is_local: bool,
    ) -> PairingGrant:
        """Raise `PairingRejectedError` unless the socket may connect."""
        pairing = self._relay.pairing
        try:
            validate_room_name(query.get("room", ""))
        except UserError as error:
            raise pairing.record_rejection(origin or LOCAL_PROGRAM, str(error)) from None
        grant = pairing.authorize_tab(
            origin,
            code=query.get("code", ""),
            key=query.get("key", ""),
            is_local=is_local,
            may_be_embedded=adapter_type.may_be_embedded,
        )
        if origin and grant.new_key:
            issued_at = self._relay.host.wall_time()
            self._save_credential(grant, TabCredential(origin, grant.room, issued_at))
        return grant

    def attach_tab(self, adapter: TabAdapter, identity: TabIdentity) -> None:
        """Set `adapter.tab`, or close the adapter's socket if another tab has its place."""
        relay, origin, grant = self._relay, adapter.handshake.origin, adapter.handshake.grant
        claim = identity.claimed_origin
        claim = truncate_text(claim, 200) if claim and claim != origin else None
        app = claim + CLAIM_SEPARATOR + origin if claim and origin else origin or LOCAL_PROGRAM
        page_key = self._select_page_key(adapter, identity.page_key)
        tab_id = _create_tab_id(app, adapter, page_key or "")
        known = relay.sources.by_id.get(tab_id)
        if known and (known.app != app or not self._evict_connection(known, page_key)):
            reason = "Another tab of this site is paired. Unpair that one."
            relay.pairing.record_rejection(app, reason)
            adapter.transport.close_with_code(UNPAIRED, "paired-elsewhere")
            return
        # The eviction removes a tab that was not approved.
        known = relay.sources.by_id.get(tab_id)
        tab = known if isinstance(known, Tab) else self._create_tab(adapter, tab_id, app, claim)
        adapter.tab, self._adapters[tab], self._page_keys[adapter] = tab, adapter, page_key
        self._register_tab(tab, known, identity.room if grant.room is None else grant.room)
        relay.pairing.rejected_origins.pop(app, None)
        tab.page_id = _create_tab_id(app, adapter, (page_key or "").rstrip(_DUPLICATE_SUFFIX))
        if adapter.always_reconnects and tab.page_id in relay.tab_overrides.unpaired_tab_ids:
            self._await_approval(tab, "It was unpaired, and has reconnected.")
        elif grant.needs_approval and not tab.is_approved:
            self._await_approval(tab, "It comes through a shared script host.")
        else:
            self._start_tab(tab, adapter)

    def detach_tab(self, adapter: TabAdapter, cause: str, *, has_page_unloaded: bool) -> None:
        tab, adapter.tab = adapter.tab, None
        if tab is None:
            return
        del self._adapters[tab], self._page_keys[adapter]
        tab.has_page_unloaded = has_page_unloaded
        if tab.state == "unapproved":
            self._relay.sources.remove_source(tab)
        else:
            tab.disconnect(cause)

    def approve_tab(self, tab: Source) -> None:
        if not isinstance(tab, Tab) or tab.state != "unapproved" or tab not in self._adapters:
            raise UserError(f"{tab.title} is not waiting for approval.")
        tab.is_approved = True
        self._start_tab(tab, self._adapters[tab])

    def unpair_tab(self, tab: Source) -> None:
        self._relay.tab_overrides.set_unpaired(
            tab.page_id if isinstance(tab, Tab) else tab.id, True
        )
        if isinstance(tab, Tab) and (adapter := self._adapters.get(tab)):
            self._save_credential(adapter.handshake.grant, None)
            adapter.transport.close_with_code(UNPAIRED, "unpaired", "the user unpaired the tab")
        self._relay.sources.remove_source(tab)

    def disconnect_untrusted_tabs(self) -> None:
        pairing = self._relay.pairing
        for tab, adapter in list(self._adapters.items()):
            if tab.origin is None:
                continue
            grant = adapter.handshake.grant
            is_authorized = grant.needs_approval or grant.key_hash or pairing.is_trusted(tab.origin)
            if not is_authorized or pairing.was_revoked_after(tab.origin, tab.connected_at):
                cause = "the tab's site is no longer trusted"
                adapter.transport.close_with_code(REVOKED, "not trusted", cause)

    def _select_page_key(self, adapter: TabAdapter, page_key: str | None) -> str | None:
        """A duplicate of a page has the same key, and normally replaces the original.

        Pages that always reconnect would replace each other forever, so each gets its own key.
        """
        if page_key is None or not adapter.always_reconnects:
            return page_key
        used_keys = {
            key
            for other, key in self._page_keys.items()
            if other.always_reconnects and other.handshake.origin == adapter.handshake.origin
        }
        while page_key in used_keys:
            page_key += _DUPLICATE_SUFFIX
        return page_key

    def _evict_connection(self, tab: Source, page_key: str | None) -> bool:
        """Return whether the tab is free for a new socket."""
        if not isinstance(tab, Tab) or tab not in self._adapters:
            return True
        transport, cause = self._adapters[tab].transport, "another connection replaced the tab's"
        if page_key:
            transport.close_with_code(REPLACED, "replaced", cause)
            return True
        silent_seconds = self._relay.host.now() - tab.last_message_at
        timeout = self._relay.config.settings.calls.unresponsive_after
        if tab.state != "unresponsive" or silent_seconds < timeout:
            return False
        transport.close_with_code(UNPAIRED, "paired-elsewhere", cause)
        return True

    def _create_tab(self, adapter: TabAdapter, tab_id: str, app: str, claim: str | None) -> Tab:
        origin, grant = adapter.handshake.origin, adapter.handshake.grant
        tab = Tab(self._relay, tab_id, app, origin)
        tab.page.adapter_name, tab.page.claimed_origin = adapter.name, claim
        tab.default_validation, tab.drops_hints = adapter.default_validation, adapter.drops_hints
        tab.candidate_profile = self._relay.config.find_app_profile(app)
        tab.is_cached = origin is not None and not grant.needs_approval
        return tab

    def _register_tab(self, tab: Tab, known: Source | None, requested_room: str) -> None:
        """The room to which the user has moved a tab applies until it requests another."""
        previous = (known.page.requested_room, known.room) if known else (None, None)
        previous_request, assigned_room = self._relay.tab_overrides.moved_tabs.get(tab.id, previous)
        room = assigned_room if previous_request == requested_room else requested_room
        tab.page.requested_room = requested_room
        if tab is not known:
            tab.room = room
            self._relay.sources.add_source(tab)
        elif room != tab.room:
            self._relay.sources.set_room(tab, room or "")

    def _await_approval(self, tab: Tab, reason: str) -> None:
        tab.connected_at = self._relay.host.wall_time()
        self._relay.sources.set_state(tab, "unapproved", reason)

    def _start_tab(self, tab: Tab, adapter: TabAdapter) -> None:
        self._relay.tab_overrides.set_unpaired(tab.page_id, False)
        load_id = adapter.handshake.query.get("load", "")[:64]
        tab.page.is_reload_certain = bool(load_id) or tab.has_page_unloaded
        tab.connect(adapter.send_message, load_id)
        adapter.on_approved(tab)

    def _save_credential(self, grant: PairingGrant, credential: TabCredential | None) -> None:
        """Store the credential of the grant's key, or remove it if `credential` is None."""
        if grant.key_hash is None:
            return
        credentials = self._relay.pairing.trust.credentials
        if credential:
            credentials[grant.key_hash] = credential
        else:
            credentials.pop(grant.key_hash, None)

        def on_saved(error: Exception | None) -> None:
            self._relay.health.set_error("tab keys", str(error) if error else None)
            # A key that stays on disk would authorize an unpaired tab again.
            if error and credential is None:
                loop = asyncio.get_running_loop()
                loop.call_later(_SAVE_RETRY_SECONDS, self._save_credential, grant, None)

        edit = partial(trust.set_credential, grant.key_hash, credential)
        self._relay.host.edit_file(edit, on_saved)


def _create_tab_id(app: str, adapter: TabAdapter, page_key: str) -> str:
    seed = f"{app} {adapter.name} {page_key}".encode(errors="replace")
    return TAB_ID_PREFIX + blake2b(seed, digest_size=4).hexdigest()
