"""Origins, in the exact form in which a browser sends them."""

import re
from urllib.parse import urlsplit

from relay.util.errors import UserError

# Public CDNs. The origin of a frame from one does not identify the page that embeds it.
_SHARED_HOSTS = re.compile(
    r"https?://([^/]+\.)?(jsdelivr\.net|unpkg\.com|esm\.sh|cdnjs\.cloudflare\.com|skypack\.dev"
    r"|jspm\.io|githack\.com|statically\.io)(:\d+)?"
)
_HOST_PATTERN = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:.]+\]")
DEFAULT_PORTS = {"http": 80, "https": 443}
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")


def parse_origin(url: str) -> str:
    """Return the origin of an http or https URL. Raises `UserError` for any other `url`."""
    try:
        parts = urlsplit(url.strip())
        hostname, port = parts.hostname or "", parts.port
        host = (
            f"[{hostname}]"
            if ":" in hostname
            else hostname
            if hostname.isascii()
            else hostname.encode("idna").decode()
        )
    except ValueError:
        host = ""
    if not _HOST_PATTERN.fullmatch(host) or parts.scheme not in DEFAULT_PORTS:
        raise UserError(
            f"{url} is not an origin. Specify a scheme and an exact host, such as"
            " https://example.com or http://localhost:3000."
        )
    return f"{parts.scheme}://{host}" + (
        "" if port in (None, DEFAULT_PORTS[parts.scheme]) else f":{port}"
    )


def is_origin(text: str) -> bool:
    try:
        return parse_origin(text) == text
    except UserError:
        return False


def split_origin(origin: str) -> tuple[str, str, str]:
    """Return the scheme, host and port of a valid `origin`. The port is "" if it is the default."""
    parts = urlsplit(origin)
    port = "" if parts.port is None else str(parts.port)
    # Unlike `hostname`, `netloc` includes the brackets of an IPv6 address.
    return parts.scheme, parts.netloc.removesuffix(f":{port}"), port


def is_loopback_origin(origin: str) -> bool:
    return is_origin(origin) and split_origin(origin)[1] in LOOPBACK_HOSTS


def is_shared_host(origin: str) -> bool:
    return _SHARED_HOSTS.fullmatch(origin) is not None
