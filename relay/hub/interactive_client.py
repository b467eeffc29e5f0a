"""The user at the dashboard or the CLI, as a client whose calls take the same pipeline."""

import asyncio

from msgspec import Raw

from relay.core.model.client import Client, ClientRequest, ClientResponse
from relay.core.model.request import ResponseCallback
from relay.core.relay import Relay
from relay.hub.event_sink import EventSink, encode_event
from relay.protocol import jsonrpc
from relay.protocol.constants import CALL_METHODS, LEGACY_VERSIONS
from relay.protocol.hub.commands import CallOutcome, SubmitCall
from relay.protocol.hub.handshake import HandshakeRequest
from relay.protocol.hub.records import InputRequestEvent
from relay.protocol.jsonrpc import Json, RpcError
from relay.util.errors import UserError


class InteractiveClient(Client):
    def __init__(self, relay: Relay, request: HandshakeRequest, room: str, sink: EventSink) -> None:
        client_id = f"client-{relay.ids.generate()}"
        if request.role == "dashboard":
            super().__init__(client_id, "dashboard", "Dashboard", room, request.read_only)
        else:
            super().__init__(client_id, "cli", "CLI", room, request.read_only)
        self._relay, self._sink = relay, sink
        self.protocol = LEGACY_VERSIONS[-1]
        self.pending_input_requests: dict[int, ResponseCallback] = {}
        self._futures: dict[ClientRequest, asyncio.Future[CallOutcome]] = {}

    async def run_call(self, command: SubmitCall) -> CallOutcome:
        if command.method not in CALL_METHODS:
            raise UserError(f"{command.method} is not a call.")
        # Parsed like an MCP client's request, so that the same limits apply.
        params = command.params | {"tab": command.tab, "sources": command.sources}
        data = jsonrpc.encode_request(0, command.method, params)
        capabilities: Json = {"elicitation": {"form": {}}} if self.kind == "dashboard" else {}
        request = ClientRequest(0, command.method, self.protocol, capabilities, {})
        self._futures[request] = asyncio.get_running_loop().create_future()
        try:
            params = jsonrpc.parse_message(data).params or {}
            self._relay.dispatcher.submit_call(self, request, params, len(data))
            return await self._futures[request]
        except RpcError as error:
            raise UserError(f"{error}.") from None
        finally:
            del self._futures[request]

    def send_response(self, request: ClientRequest, response: ClientResponse) -> None:
        future = self._futures.get(request)
        if future and request.call_id and not future.done():
            outcome = CallOutcome(
                request.call_id,
                response.error is None and response.result.get("isError") is not True,
                response.error_code,
                response.message,
                Raw(jsonrpc.encode(response.result)),
                Raw(jsonrpc.encode(response.error)),
                response.notes,
            )
            future.set_result(outcome)

    def send_input_request(
        self,
        call_id: int,
        request: ClientRequest | None,
        method: str,
        params: Json,
        on_response: ResponseCallback,
    ) -> None:
        request_id = self._relay.ids.generate()
        self.pending_input_requests[request_id] = on_response
        self._sink.send_line(encode_event(InputRequestEvent(request_id, call_id, params)))
