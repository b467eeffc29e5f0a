"""The host and port of an MCP server's URL."""

from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from relay.util.errors import UserError
from relay.util.origins import DEFAULT_PORTS


class UrlAddress(NamedTuple):
    host: str
    port: int
    is_encrypted: bool

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises `UserError`. The message omits `url`, which may contain a secret."""
        try:
            parts = urlsplit(url)
            if parts.scheme not in DEFAULT_PORTS:
                raise ValueError("it does not start with http:// or https://")
            if not parts.hostname or " " in url or not url.isprintable():
                raise ValueError("it has no host, or contains whitespace")
            if "@" in parts.netloc:
                raise ValueError("it contains a username; use --header-env for credentials")
            port = parts.port or DEFAULT_PORTS[parts.scheme]
        except ValueError as error:
            raise UserError(
                f"The URL cannot be used: {error}. Specify the server's Streamable HTTP endpoint,"
                " such as http://127.0.0.1:8000/mcp."
            ) from None
        return cls(parts.hostname, port, parts.scheme == "https")

    @property
    def is_loopback(self) -> bool:
        try:
            return self.host == "localhost" or ip_address(self.host).is_loopback
        except ValueError:
            return False
