"""Records which app returned each resource link, since a link need not be in any list."""

import re
from typing import Any

from msgspec import Raw, json

from relay.core.registry.catalog import Catalog
from relay.core.registry.uris import create_uri_alias
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.protocol.rooms import Scope
from relay.util.bounded_dict import BoundedDict

MAX_LINKS = 10_000
_MAX_URI_LENGTH = 4096
# A result up to this size is also searched for `ui://` outside its link blocks.
_MAX_SEARCHED_BYTES = 8 << 10
_UI_URI = re.compile(rb"""\bui://[^\s"'\\<>)]+""")
_LINK_MARKER = re.compile(rb'u(?:ri"|i://)')
_TEXT_TYPE = Raw(b'"text"')


class ResourceLinks:
    def __init__(self) -> None:
        self._apps: BoundedDict[tuple[Scope, str], str] = BoundedDict(MAX_LINKS)

    def get_app(self, scope: Scope, uri: str) -> str | None:
        return self._apps.get((scope, uri))

    def record_links(
        self, scope: Scope, catalog: Catalog, app: str, result: Json, size: int
    ) -> Json | None:
        """Record the links in a result of `app`.

        If a link's URI belongs to another app, return a copy of `result` with an alias for it.
        """
        if size <= _MAX_SEARCHED_BYTES and b"ui://" in (text := jsonrpc.encode(result)):
            for uri in _UI_URI.findall(text):
                self._claim_uri(scope, catalog, app, uri.decode())
        claims = [self._claim_uri(scope, catalog, app, uri) for _, uri in _find_links(result)]
        if all(claims):
            return None
        aliased: Json = jsonrpc.decode_raw(result)
        for (fields, uri), is_claimed in zip(_find_links(aliased), claims, strict=True):
            if not is_claimed:
                fields["uri"] = create_uri_alias(app, uri)
        return aliased

    def _claim_uri(self, scope: Scope, catalog: Catalog, app: str, uri: str) -> bool:
        entry = catalog.entries["resources"].get(uri)
        owner = entry.app if entry else self._apps.get((scope, uri), app)
        if owner != app and any(source.app == owner for source in catalog.sources):
            return False
        if len(uri) <= _MAX_URI_LENGTH:
            self._apps[scope, uri] = app
        return True


def may_have_links(result: Json, size: int) -> bool:
    """A fast check, which is False for most results."""
    return size > _MAX_SEARCHED_BYTES or _LINK_MARKER.search(jsonrpc.encode(result)) is not None


def _find_links(result: Json) -> list[tuple[Json, str]]:
    """Each link and embedded resource of a tool's or a prompt's result, with its URI."""
    blocks: Any = result.get("content")
    if isinstance(messages := result.get("messages"), list):
        blocks = [
            _decode_shallowly(message.get("content"))
            for message in messages
            if isinstance(message, dict)
        ]
    links = []
    for block in blocks if isinstance(blocks, list) else ():
        if isinstance(block, dict) and block.get("type") != _TEXT_TYPE:
            fields = _decode_shallowly(block["resource"]) if "resource" in block else block
            if isinstance(fields, dict) and isinstance(
                uri := _decode_shallowly(fields.get("uri")), str
            ):
                links.append((fields, uri))
    return links


def _decode_shallowly(value: Any) -> Any:
    """An object's own values stay `Raw`, since one may be megabytes long."""
    if not isinstance(value, Raw):
        return value
    first_byte = memoryview(value)[0]
    return json.decode(value, type=dict[str, Raw] | str) if first_byte in b'{"' else None
