"""The adapter for pages that embed webmcp-local-relay's script."""

from typing import Any

from msgspec import Raw, Struct

from relay.sources.tabs.adapters.base import TabIdentity
from relay.sources.tabs.adapters.translator import TranslatingAdapter


class _LocalRelayFrame(Struct, rename="camel"):
    type: str
    tab_id: str = ""
    origin: str | None = None
    title: Any = None
    url: Any = None
    tools: Raw = Raw(b"[]")
    call_id: str = ""
    result: Raw = Raw(b"null")


# The embed's own error, after which the tool continues to run.
_TIMEOUT_TEXT = b'"Host response timeout: webmcp.tools.invoke"'


class LocalRelayAdapter(TranslatingAdapter):
    name = "webmcp-local-relay"
    subprotocols = ("webmcp-discovery.v1", "webmcp.v1")
    # Offered by a real relay that finds this port in use. When rejected, it tries the next port.
    rejected_subprotocols = ("webmcp-relay.v1",)
    may_be_embedded = True
    drops_hints = True
    id_key = b"callId"

    # A pong does not contain the id of its ping.
    _ping_id = ""

    def on_open(self) -> None:
        host, port = self.handshake.local_address
        self._send_frame(
            {
                "type": "server-hello",
                "service": "webmcp-local-relay",
                "version": 1,
                "host": host,
                "port": port,
                "instanceId": f"tabrelay-{self._relay.config.port}",
                "relayId": "tabrelay",
                "label": "tabrelay",
            }
        )

    def send_ping(self, request_id: str) -> None:
        self._ping_id = request_id
        self._send_frame({"type": "ping"})

    def send_call(self, request_id: str, name: str, arguments: Raw) -> None:
        self._send_frame(
            {"type": "invoke", "callId": request_id, "toolName": name, "args": arguments}
        )

    def handle_message(self, data: bytes) -> None:
        match self._decode_frame(data, _LocalRelayFrame):
            case _LocalRelayFrame(type="result") as frame if _is_timeout(frame.result):
                self._report_unknown_outcome(
                    frame.call_id, "the page's embed stopped waiting for it"
                )
            case _LocalRelayFrame(type="result") as frame:
                self._forward_result(frame.call_id, frame.result)
            case _LocalRelayFrame(type="pong"):
                self._forward_result(self._ping_id, {})
            case _LocalRelayFrame(type="tools/list" | "tools/changed") as frame:
                self._set_tools(frame.tools)
            case _LocalRelayFrame(type="hello") as frame if self.tab is None:
                self._accept_hello(frame)

    def _accept_hello(self, hello: _LocalRelayFrame) -> None:
        # Newer embeds disconnect if this takes a second, so it precedes the user's approval.
        self._send_frame({"type": "hello/accepted"})
        self._identify_page(TabIdentity(hello.tab_id[:200] or "embed", claimed_origin=hello.origin))
        if self.tab:
            self.tab.update_page_state({"title": hello.title, "url": hello.url})


def _is_timeout(result: Raw) -> bool:
    return len(result) < 4 * len(_TIMEOUT_TEXT) and _TIMEOUT_TEXT in bytes(result)
