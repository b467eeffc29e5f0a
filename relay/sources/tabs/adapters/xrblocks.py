"""The adapter for XR Blocks' remote-control add-on. It cannot list tools, so its profile does."""

from msgspec import Raw, Struct, field

from relay.core.adapt.blocks import create_text_block, extract_images
from relay.protocol.jsonrpc import Json
from relay.sources.tabs.adapters.base import TabIdentity
from relay.sources.tabs.adapters.translator import TranslatingAdapter
from relay.sources.tabs.close_codes import POLICY_VIOLATION


class _XrBlocksError(Struct):
    code: str = "error"
    message: str = "The page gave no reason."


class _XrBlocksFrame(Struct):
    type: str
    role: str = ""
    id: str = ""
    ok: bool = False
    result: Raw = Raw(b'"Done."')
    error: _XrBlocksError = field(default_factory=_XrBlocksError)


class XrBlocksAdapter(TranslatingAdapter):
    name = "xrblocks"
    id_key = b"id"
    # The schemas are the profile's, and the page may run another version.
    default_validation = "lenient"

    def on_open(self) -> None:
        # Its hello waits for the simulator, which can take longer than the handshake timeout.
        self._identify_page(TabIdentity("simulator"))
        if self.tab:
            profile = self._relay.config.app_profiles[self.name]
            self._relay.sources.set_profile(self.tab, profile)
            self.tab.has_unlisted_tools = True
            self.tab.instructions = (
                "The app may have tools of its own, which it cannot list. If you know one from its"
                " source code, run it by name with relay_call."
            )
            self.tab.update_page_state({"title": profile.title})

    def send_ping(self, request_id: str) -> None:
        self._send_frame({"id": request_id, "type": "ping"})

    def send_call(self, request_id: str, name: str, arguments: Raw) -> None:
        self._send_frame({"id": request_id, "type": "callTool", "name": name, "args": arguments})

    def handle_message(self, data: bytes) -> None:
        match self._decode_frame(data, _XrBlocksFrame):
            case _XrBlocksFrame(type="response") as frame:
                self._forward_result(frame.id, _convert_response(frame))
            case _XrBlocksFrame(type="hello", role="simulator"):
                self._set_tools(self._relay.config.app_profiles[self.name].tools)
            case _XrBlocksFrame(type="hello") if tab := self.tab:
                self.transport.close_with_code(
                    POLICY_VIOLATION, "Only simulators pair here. Call through MCP."
                )
                self._relay.sources.remove_source(tab)


def _convert_response(response: _XrBlocksFrame) -> Json:
    if not response.ok:
        text = f"{response.error.code}: {response.error.message}"
        return {"content": [{"type": "text", "text": text}], "isError": True}
    value = response.result
    # A string, such as a screenshot's data URL, is forwarded without being decoded.
    if memoryview(value)[0] == ord('"'):
        return {"content": [{"type": "text", "text": value}]}
    # getCamera returns its screenshot as a data URL within an object.
    return {"content": extract_images([create_text_block(str(value, "utf-8", "replace"))], 1, [])}
