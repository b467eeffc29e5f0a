"""A browser tab. It stays the same source across reloads and reconnections."""

import re

from relay.core.relay import Relay
from relay.protocol.jsonrpc import Json
from relay.sources.rpc.source import RpcSource
from relay.util.text import truncate_text

# The page's URL goes into the pairing link, which the model reads and the user opens.
_SAFE_PATH = re.compile(r"/[\w./~%+@-]{0,300}", re.ASCII)


class Tab(RpcSource):
    def __init__(self, relay: Relay, id: str, app: str, origin: str | None) -> None:
        super().__init__(relay, id, "tab", app)
        self.origin = origin
        self.is_approved = False
        self.page_id = id  # shared with duplicates of the page that have the same key
        self.has_page_unloaded = False  # when its previous socket closed

    def handle_notification(self, method: str, params: Json) -> None:
        if method == "tabrelay/state":
            self.update_page_state(params)
        else:
            super().handle_notification(method, params)

    def update_page_state(self, state: Json) -> None:
        """Apply the page's `title`, `url`, `visible`, `paused` and `reference`."""
        title, url, is_visible = state.get("title"), state.get("url"), state.get("visible")
        if isinstance(title, str) and title.strip():
            self.title = truncate_text(title.strip(), 200)
        if isinstance(url, str) and url != self.page.url and _is_safe_url(url, self.origin):
            self.page.url = url
            self.relay.host.mark_changed("catalog_cache")
        self.page.is_visible = is_visible if isinstance(is_visible, bool) else None
        self.page.is_paused = state.get("paused") is True
        self.set_offered_bundle(state.get("reference"))


def _is_safe_url(url: str, origin: str | None) -> bool:
    return bool(origin and url.startswith(origin) and _SAFE_PATH.fullmatch(url, len(origin)))
