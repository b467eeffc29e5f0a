"""Bundles that a page or a server offers. They are downloaded only at the user's request."""

from urllib.parse import urljoin

from relay.protocol.hub.records import SourceRecord
from relay.reference.bundles import operations, store
from relay.reference.bundles.download import validate_download_url
from relay.reference.bundles.progress import ProgressCallback, ignore_progress
from relay.reference.bundles.store import Bundle
from relay.storage.servers import load_servers
from relay.util.errors import UserError


def fetch_offer(
    source: SourceRecord,
    on_progress: ProgressCallback = ignore_progress,
    *,
    token_variable: str | None = None,
) -> Bundle:
    """Add the bundle that `source` offers, from the origin of `source` only. This call blocks."""
    if not source.reference or source.state == "unapproved":
        raise UserError(f"{source.app} offers no bundle. Pair with it first.")
    name, url = source.reference.get("name", ""), source.reference.get("url", "")
    base_url = _get_base_url(source)
    if not base_url.startswith(("http://", "https://")):
        raise UserError(
            f"{source.app} has no web origin to download its bundle from. "
            f"If you trust {url}, add the bundle by that URL."
        )
    try:
        url = urljoin(base_url, url)
    except ValueError as error:
        raise UserError(f"{source.app} offers {url}, which is not a URL ({error}).") from None
    validate_download_url(url)  # Anything else would be read from the local file system.
    origin = validate_download_url(base_url)
    if name in store.list_bundle_names():
        existing = store.load_bundle(name)
        if existing.origin != origin:
            raise UserError(
                f"A bundle named {name} was added from {existing.location}. Clear it first."
            )
        token_variable = token_variable or existing.token_variable
    server = source.app if source.kind == "server" else None
    requested = Bundle(
        name=name, location=url, origin=origin, server=server, token_variable=token_variable
    )
    return operations.build_bundle(requested, on_progress)


def _get_base_url(source: SourceRecord) -> str:
    if source.kind != "server":
        return source.app
    server = load_servers().get(source.app)
    return (server and server.url) or ""
