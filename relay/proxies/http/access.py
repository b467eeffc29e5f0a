"""Access control: a request needs a Host and Origin that name this gateway, and a token."""

import ipaddress
import re
from collections.abc import Callable
from functools import lru_cache
from hmac import compare_digest

from msgspec.structs import replace

from relay.proxies.http.responses import HttpError
from relay.storage import tokens
from relay.storage.tokens import Token
from relay.util.errors import UserError
from relay.util.paths import read_file_stamp

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)


class HostValidator:
    """Prevents DNS rebinding. The port is not checked, because SSH may forward from any port."""

    def __init__(self, hostnames: list[str], *, allows_any_ip_address: bool) -> None:
        self._hostnames = {name.lower() for name in hostnames}
        self._allows_any_ip_address = allows_any_ip_address

    def validate_headers(self, headers: dict[str, str]) -> None:
        host = _parse_host(headers.get("host", ""))
        # DNS rebinding needs a hostname, so an IP address is safe.
        if not (
            self._is_gateway_host(host) or (self._allows_any_ip_address and _parse_ip_address(host))
        ):
            advice = "Use the gateway's URL, or start it with --public-host NAME"
            raise HttpError(421, f"The Host header does not name this gateway. {advice}")
        if (origin := headers.get("origin")) is not None:
            scheme, _, authority = origin.partition("://")
            if scheme not in ("http", "https") or not self._is_gateway_host(_parse_host(authority)):
                raise HttpError(403, "Requests from that Origin are not accepted")

    def _is_gateway_host(self, host: str) -> bool:
        return host in self._hostnames or is_loopback(host)


class TokenAuthenticator:
    """Accepts `gateway_token` and the tokens that are in tokens.json at the time of the request."""

    def __init__(
        self,
        gateway_token: Token,
        on_change: Callable[[list[Token]], None],
        warn: Callable[[str], None],
    ) -> None:
        """The restrictions of `gateway_token` also apply to a stored token that has none."""
        self._gateway_token, self._on_change, self._warn = gateway_token, on_change, warn
        self._tokens = [gateway_token]
        self._was_gateway_token_stored = False
        self._file_stamp: tuple[int, ...] = ()

    def authenticate_request(self, headers: dict[str, str]) -> Token:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise HttpError(401, "Send the gateway's token as `Authorization: Bearer TOKEN`")
        self.reload_tokens()
        secret_hash = tokens.hash_secret(secret.strip().encode("latin-1")).encode()
        matches = [
            token for token in self._tokens if compare_digest(token.sha256.encode(), secret_hash)
        ]
        if not matches:
            raise HttpError(401, "The token is invalid, or has been revoked")
        return matches[0]

    def reload_tokens(self) -> None:
        if (stamp := read_file_stamp(tokens.TOKENS_FILE)) == self._file_stamp:
            return
        self._file_stamp, gateway_token = stamp, self._gateway_token
        try:
            stored_tokens = tokens.load_tokens()
        except UserError as error:
            stored_tokens = []
            self._warn(f"{error} No stored token is accepted until it is repaired.")
        # A stored token in TABRELAY_TOKEN keeps its restrictions, and is invalid once revoked.
        self._was_gateway_token_stored |= any(
            token.sha256 == gateway_token.sha256 for token in stored_tokens
        )
        self._tokens = ([] if self._was_gateway_token_stored else [gateway_token]) + [
            replace(
                token,
                room=token.room or gateway_token.room,
                read_only=token.read_only or gateway_token.read_only,
            )
            for token in stored_tokens
        ]
        self._on_change(self._tokens)


@lru_cache(64)
def is_loopback(host: str) -> bool:
    address = _parse_ip_address(host)
    return address.is_loopback if address else host == "localhost"


def _parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _parse_host(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2]) if match else ""
