"""The hub's address file and the handshake. Both formats are stable across versions.

The hub writes its address and two secrets to a file that only its user can read. The handshake
request contains one secret, and the hub's response contains the other. Fields are separated by NUL,
and later versions may append more.
"""

from pathlib import Path

from relay import VERSION
from relay.util.paths import get_port_path

# The version of `proxy_frames`. An older proxy can use a newer hub while this is unchanged.
PROXY_PROTOCOL_VERSION = "1"
VERDICT_ACCEPTED, VERDICT_UPGRADING, VERDICT_REJECTED = "welcome", "giving-way", "refused"


class HubAddress:
    def __init__(
        self,
        address: str,
        secret: str,
        hub_secret: str,
        version: str,
        pid: str = "",
        hostname: str = "",
        *_: str,
    ) -> None:
        self.address, self.secret, self.hub_secret = address, secret, hub_secret
        self.version, self.pid, self.hostname = version, pid, hostname

    def encode(self) -> bytes:
        return encode_fields(
            self.address, self.secret, self.hub_secret, self.version, self.pid, self.hostname
        )


class HandshakeRequest:
    """`role` is stdio, http, dashboard, cli or stop. `state` resumes an MCP client's session."""

    def __init__(
        self,
        role: str,
        *,
        room: str = "",
        read_only: bool = False,
        origin: str = "",
        name: str = "",
        state: str = "",
        token_id: str = "",
    ) -> None:
        self.role, self.room, self.read_only = role, room, read_only
        self.origin, self.name, self.state, self.token_id = origin, name, state, token_id
        self.secret = ""
        self.version = VERSION
        self.proxy_protocol_version = PROXY_PROTOCOL_VERSION
        self.can_replace_hub = False

    def encode(self) -> bytes:
        return encode_fields(
            *(
                self.secret,
                self.version,
                self.proxy_protocol_version,
                "1" * self.can_replace_hub,
                self.role,
            ),
            *(self.room, "1" * self.read_only, self.origin, self.name, self.state, self.token_id),
        )

    @classmethod
    def decode(cls, line: bytes) -> "HandshakeRequest":
        """Raises `ValueError` if `line` has too few fields."""
        (
            secret,
            version,
            proxy_protocol_version,
            can_replace_hub,
            role,
            room,
            read_only,
            origin,
            name,
            state,
            *extra_fields,
        ) = decode_fields(line)
        request = cls(
            role, room=room, read_only=bool(read_only), origin=origin, name=name, state=state
        )
        request.secret, request.version, request.proxy_protocol_version = (
            secret,
            version,
            proxy_protocol_version,
        )
        request.can_replace_hub = bool(can_replace_hub)
        if role == "http":
            # A gateway of version 0.1.0 outlives an upgrade, and sends only the token's name.
            request.token_id = extra_fields[0] if extra_fields else f":{name}"
        return request


def get_address_path(port: int) -> Path:
    return get_port_path(port, "hub.address")


def read_address(port: int) -> HubAddress | None:
    """None if the address file is missing or malformed."""
    try:
        return HubAddress(*decode_fields(get_address_path(port).read_bytes()))
    except (OSError, TypeError):
        return None


def encode_fields(*fields: str) -> bytes:
    text = "\0".join(field.replace("\0", " ").replace("\n", " ") for field in fields)
    return text.encode(errors="surrogateescape") + b"\n"


def decode_fields(line: bytes) -> list[str]:
    return line.removesuffix(b"\n").decode(errors="surrogateescape").split("\0")
