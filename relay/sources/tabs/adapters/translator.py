"""The base of the adapters for other relays' pages, which have only tools and no JSON-RPC."""

import re
from typing import Any, ClassVar, TypeVar

import msgspec
from msgspec import Raw, Struct

from relay.protocol import jsonrpc
from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.jsonrpc import Json
from relay.protocol.raw_json import Chunk
from relay.sources.tabs.adapters.base import TabAdapter
from relay.sources.tabs.tab import Tab

T = TypeVar("T")
_REQUEST_ID = re.compile("[0-9]{1,19}")


class _CallParams(Struct):
    name: str = ""
    arguments: Raw = Raw(b"{}")


class _HubRequest(Struct):
    method: str
    id: int | None = None
    params: _CallParams = msgspec.field(default_factory=_CallParams)


_decode_hub_request = msgspec.json.Decoder(_HubRequest).decode


class TranslatingAdapter(TabAdapter):
    """Translates each of the hub's requests for the page, or responds on the page's behalf."""

    # The key under which the page's response has the request's id.
    id_key: ClassVar[bytes]
    always_reconnects = True

    _tools: Any = None
    _is_approved = False

    def send_ping(self, request_id: str) -> None:
        raise NotImplementedError

    def send_call(self, request_id: str, name: str, arguments: Raw) -> None:
        raise NotImplementedError

    def on_approved(self, tab: Tab) -> None:
        self._is_approved = True
        if self._tools is not None:
            tab.start(("tools",))

    def send_message(self, chunks: list[Chunk]) -> None:
        request = _decode_hub_request(b"".join(chunks))
        if request.id is None:
            return  # a cancellation, which these pages do not support
        request_id = str(request.id)
        if request.method == "tools/call":
            self.send_call(request_id, request.params.name, request.params.arguments)
        elif request.method == "ping":
            self.send_ping(request_id)
        elif request.method == "tools/list":
            self._forward_result(request_id, {"tools": self._tools})
        else:
            error = {"code": jsonrpc.METHOD_NOT_FOUND, "message": "This page has only tools"}
            self._forward_to_tab(jsonrpc.encode_error_response(request.id, error))

    def _set_tools(self, tools: Any) -> None:
        """Store the page's complete list, which the hub requests once the tab is approved."""
        is_first_list, self._tools = self._tools is None, tools
        if self.tab and self._is_approved:
            if is_first_list:
                self.tab.start(("tools",))
            else:
                self.tab.handle_notification("notifications/tools/list_changed", {})

    def _send_frame(self, frame: Json) -> None:
        self.transport.send_message([jsonrpc.encode(frame)])

    def _decode_frame(self, data: bytes, frame_type: type[T]) -> T | None:
        """None for an invalid frame. If that frame was a response, its call fails."""
        try:
            try:
                return msgspec.json.decode(data, type=frame_type)
            except (msgspec.DecodeError, UnicodeDecodeError):
                return msgspec.json.decode(replace_invalid_unicode(data), type=frame_type)
        except (msgspec.DecodeError, RecursionError):
            # With the id under JSON-RPC's key, the tab finds the call and reports the error.
            id_member = rb'"%s"\s*:\s*"([0-9]{1,19})"' % self.id_key
            self._forward_to_tab(re.sub(id_member, rb'"id":\1', data, count=1))
            return None

    def _forward_result(self, request_id: str, result: Any) -> None:
        if _REQUEST_ID.fullmatch(request_id):
            self._forward_to_tab(jsonrpc.encode_response(int(request_id), result))

    def _report_unknown_outcome(self, request_id: str, cause: str) -> None:
        if not (self.tab and _REQUEST_ID.fullmatch(request_id)):
            return
        if request := self.tab.pending_requests.pop(int(request_id), None):
            request.handler.on_connection_lost(request, cause)

    def _forward_to_tab(self, data: bytes) -> None:
        if self.tab and self._is_approved:
            self.tab.handle_message(data)
