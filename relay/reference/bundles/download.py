"""Downloads an archive, restricting where redirects may lead and where credentials are sent."""

import http.client
import os
import re
import time
import urllib.error
import urllib.request
from typing import IO, Any
from urllib.parse import quote, urljoin, urlsplit

from relay import VERSION
from relay.reference.bundles.limits import create_size_error
from relay.reference.bundles.progress import ProgressCallback
from relay.reference.bundles.store import Bundle
from relay.storage.servers import load_servers
from relay.util.errors import UserError
from relay.util.origins import parse_origin
from relay.util.url_address import UrlAddress

MAX_REDIRECTS = 5
READ_TIMEOUT_SECONDS = 30
TOTAL_TIMEOUT_SECONDS = 600
_URL_SAFE_CHARACTERS = "%/:=&?~#+!$,;'@()*[]"
_VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]{0,63}")


def is_url(location: str) -> bool:
    return "://" in location


def validate_download_url(url: str) -> str:
    """Return the origin of `url`. Raises `UserError` unless it is HTTP(S) without a user name."""
    try:
        origin = parse_origin(url)
    except UserError:
        raise UserError(f"{url} is not an http or https URL. Specify one, or a path.") from None
    if "@" in urlsplit(url.strip()).netloc:
        raise UserError("The URL contains a user name. Pass a token with --token-env instead.")
    return origin


def download_archive(
    bundle: Bundle, output: IO[bytes], on_progress: ProgressCallback, max_bytes: int
) -> None:
    """Write the archive at `bundle.location` to `output`. Raises `UserError` on any failure."""
    url, initial_origin = bundle.location, validate_download_url(bundle.location)
    auth_headers = _get_auth_headers(bundle, initial_origin)
    try:
        for _ in range(MAX_REDIRECTS + 1):
            origin = validate_download_url(url)
            if bundle.origin and origin != parse_origin(bundle.origin):
                raise UserError(
                    f"{bundle.origin} offered the bundle, but its URL points to {origin}. "
                    "If you trust that origin, add the bundle by its URL."
                )
            if initial_origin.startswith("https:") and not origin.startswith("https:"):
                raise UserError(
                    f"{initial_origin} redirects to {origin}, which is not https. Check the URL."
                )
            with _send_request(url, auth_headers if origin == initial_origin else {}) as response:
                if response.status == 200:
                    return _copy_body(response, output, on_progress, max_bytes)
                if response.status // 100 != 3 or "Location" not in response.headers:
                    raise _create_status_error(origin, response)
                url = urljoin(url, response.headers["Location"])
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = error.reason if isinstance(error, urllib.error.URLError) else error
        raise UserError(f"Cannot download from {initial_origin}: {reason}. Try again.") from None
    raise UserError(f"{initial_origin} redirects more than {MAX_REDIRECTS} times. Check the URL.")


def _create_status_error(origin: str, response: http.client.HTTPResponse) -> UserError:
    hint = "Pass a token with --token-env." if response.status in (401, 403) else "Check the URL."
    return UserError(f"{origin} responded with {response.status} {response.reason}. {hint}")


def _is_loopback(url: str) -> bool:
    return UrlAddress.parse(parse_origin(url)).is_loopback


def _get_auth_headers(bundle: Bundle, origin: str) -> dict[str, str]:
    if not (variable := bundle.token_variable):
        server = load_servers().get(bundle.server) if bundle.server else None
        if server and server.url and validate_download_url(server.url) == origin:
            return server.headers
        return {}
    if not (token := os.environ.get(variable, "").strip()):
        # Users often pass the token instead of the variable name, and it must not be printed.
        is_name = _VARIABLE_NAME.fullmatch(variable)
        subject = variable if is_name else "The variable passed to --token-env"
        raise UserError(f"{subject} is empty or not set. Set it to the token.")
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{variable} is not printable ASCII, as a token must be. Check its value.")
    if origin.startswith("http:") and not _is_loopback(origin):
        raise UserError(f"The token would be sent to {origin} unencrypted. Use an https URL.")
    return {"Authorization": f"Bearer {token.removeprefix('Bearer ')}"}


def _send_request(url: str, auth_headers: dict[str, str]) -> Any:
    # An opener with only these handlers follows no redirects and supports no other schemes.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler({} if _is_loopback(url) else None))
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    headers = {"User-Agent": f"tabrelay/{VERSION}", **auth_headers}
    request = urllib.request.Request(quote(url, _URL_SAFE_CHARACTERS), headers=headers)
    return opener.open(request, timeout=READ_TIMEOUT_SECONDS)


def _copy_body(
    response: http.client.HTTPResponse,
    output: IO[bytes],
    on_progress: ProgressCallback,
    max_bytes: int,
) -> None:
    total_bytes, received_bytes = response.length, 0
    deadline = time.monotonic() + TOTAL_TIMEOUT_SECONDS
    while max(received_bytes, total_bytes or 0) <= max_bytes:
        on_progress("Downloading", received_bytes, total_bytes)
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {TOTAL_TIMEOUT_SECONDS} s")
        if not (chunk := response.read1(1 << 16)):
            if received_bytes < (total_bytes or 0):
                raise ConnectionError(
                    f"the response ended after {received_bytes} of {total_bytes} bytes"
                )
            return
        received_bytes += output.write(chunk)
    raise create_size_error("The archive", max_bytes)
