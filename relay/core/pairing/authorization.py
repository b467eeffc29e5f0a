"""Decides which tabs may connect.

A tab is authorized by its origin (in a profile, allowed by the user, or named by an attached
client), by a single-use code from a pairing link, or by the key that it was given for such a code.
Only hashes of codes and keys are stored. A socket with no origin is a local program, and is
authorized only from loopback.
"""

import os
from hashlib import sha256

from msgspec import Struct

from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig
from relay.core.pairing.trust import Trust
from relay.core.registry.clients import ClientRegistry
from relay.util.origins import is_origin, is_shared_host
from relay.util.text import truncate_text

CODE_LIFETIME_SECONDS = 300.0
REJECTION_LIFETIME_SECONDS = 600.0
MAX_REJECTED_ORIGINS = 32


class RejectedOrigin(Struct):
    reason: str
    is_allowable: bool  # whether it would be authorized if the user allowed it
    attempt_count: int
    last_attempt_at: float  # in seconds since the epoch


class PairingGrant(Struct):
    """How a tab was authorized. `new_key` is set if the tab has yet to be given its key."""

    key_hash: str | None = None
    new_key: str | None = None
    room: str | None = None
    needs_approval: bool = False


class PairingRejectedError(Exception):
    pass


class Pairing:
    def __init__(self, host: Host, config: HubConfig, clients: ClientRegistry) -> None:
        self._host, self._config, self._clients = host, config, clients
        self.trust = Trust()
        self.rejected_origins: dict[str, RejectedOrigin] = {}
        self._codes: dict[str, tuple[float, str]] = {}  # by hash: the deadline and the room

    def is_trusted(self, origin: str) -> bool:
        if is_shared_host(origin):
            return False
        revoked_at = self.trust.revoked.get(origin)
        return (
            origin in self.trust.origins
            or (revoked_at is None and self._config.find_app_profile(origin) is not None)
            or any(
                client.origin == origin and client.attached_at > (revoked_at or 0)
                for client in self._clients.by_id.values()
            )
        )

    def was_revoked_after(self, origin: str, wall_time: float) -> bool:
        return self.trust.revoked.get(origin, 0) > wall_time

    def create_code(self, room: str) -> str:
        now, code = self._host.now(), os.urandom(12).hex()
        self._codes = {digest: entry for digest, entry in self._codes.items() if entry[0] > now}
        self._codes[_hash_secret(code)] = now + CODE_LIFETIME_SECONDS, room
        return code

    def authorize_tab(
        self,
        origin: str | None,
        *,
        code: str = "",
        key: str = "",
        is_local: bool,
        may_be_embedded: bool = False,
    ) -> PairingGrant:
        """Raise `PairingRejectedError` unless the tab may connect.

        With `may_be_embedded`, `origin` may be a shared script host's instead of the page's.
        """
        if origin is None:
            if is_local:
                return PairingGrant()
            raise self.record_rejection("a program", "From another machine only a page can pair.")
        if not is_origin(origin):
            reason = "Only http and https pages can pair; serve the file."
            raise self.record_rejection(origin, reason)
        grant = self._redeem_code(code) or self._verify_key(origin, key)
        if grant is None:
            grant = self._authorize_origin(origin, bool(code), is_local, may_be_embedded)
        self.rejected_origins.pop(origin, None)
        return grant

    def record_rejection(
        self, origin: str, reason: str, *, is_allowable: bool = False
    ) -> PairingRejectedError:
        """Show the attempt in the status, and return the error to raise."""
        rejected, origin = self.rejected_origins, truncate_text(origin, 200)
        previous = rejected.get(origin)
        if previous is None or previous.reason != reason:
            self._host.log_event("", f"Refused {origin}. {reason}")
        count = previous.attempt_count + 1 if previous else 1
        rejected[origin] = RejectedOrigin(reason, is_allowable, count, self._host.wall_time())
        if len(rejected) > MAX_REJECTED_ORIGINS:
            del rejected[min(rejected, key=lambda other: rejected[other].last_attempt_at)]
        self._host.mark_changed("status")
        return PairingRejectedError(reason)

    def list_pending_origins(self) -> list[str]:
        """The origins that would pair if the user allowed them."""
        return [origin for origin, entry in self.rejected_origins.items() if entry.is_allowable]

    def tick(self) -> None:
        for origin, entry in list(self.rejected_origins.items()):
            age = self._host.wall_time() - entry.last_attempt_at
            if age > REJECTION_LIFETIME_SECONDS or (entry.is_allowable and self.is_trusted(origin)):
                del self.rejected_origins[origin]
                self._host.mark_changed("status")

    def _redeem_code(self, code: str) -> PairingGrant | None:
        deadline, room = self._codes.pop(_hash_secret(code), (0.0, ""))
        if deadline <= self._host.now():
            return None
        key = os.urandom(24).hex()
        return PairingGrant(_hash_secret(key), key, room or None)

    def _verify_key(self, origin: str, key: str) -> PairingGrant | None:
        credential = self.trust.credentials.get(key_hash := _hash_secret(key))
        if key and credential and credential.origin == origin:
            return PairingGrant(key_hash, None, credential.room)
        return None

    def _authorize_origin(
        self, origin: str, has_code: bool, is_local: bool, may_be_embedded: bool
    ) -> PairingGrant:
        if not is_local:
            reason = "From another machine a tab needs a new link with a code."
            raise self.record_rejection(origin, reason)
        if self.is_trusted(origin):
            return PairingGrant()
        if not is_shared_host(origin):
            reason = "This site is not trusted yet."
            if has_code:
                reason = "Its link has expired or was used."
            raise self.record_rejection(origin, reason, is_allowable=True)
        if may_be_embedded:
            return PairingGrant(needs_approval=True)
        reason = "This host serves anyone's scripts, so it is never trusted."
        raise self.record_rejection(origin, reason)


def _hash_secret(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
