"""Every way in which a call finishes. Each records the outcome, and then responds."""

from relay.core.adapt.blocks import create_note_block
from relay.core.calls.call_table import CallTable
from relay.core.calls.responder import Responder
from relay.core.calls.result_store import ResultStore
from relay.core.model.call import Call, Outcome
from relay.core.model.client import Client, ClientRequest
from relay.core.model.host import Host
from relay.core.registry.resource_links import may_have_links
from relay.core.registry.sources import SourceRegistry
from relay.protocol import jsonrpc
from relay.protocol.hub.records import OPEN_STATES, CallState
from relay.protocol.jsonrpc import Json, RpcError
from relay.protocol.relay_errors import RelayError, create_outcome_unknown

MAX_MESSAGE_LENGTH = 500


class CallFinisher:
    def __init__(
        self,
        host: Host,
        sources: SourceRegistry,
        calls: CallTable,
        results: ResultStore,
        responder: Responder,
    ) -> None:
        self._host, self._sources, self._calls = host, sources, calls
        self._results, self._responder = results, responder

    def finish_with_result(self, call: Call, result: Json, size: int) -> None:
        outcome = Outcome(self._host.now(), result, None, size)
        if may_have_links(result, size) and call.source and not call.source.is_builtin:
            scope = call.client.scope
            outcome.aliased_result = self._sources.resource_links.record_links(
                scope, self._sources.get_catalog(scope), call.source.app, result, size
            )
        self._finish(call, "failed" if result.get("isError") is True else "ok", "", outcome)

    def finish_with_error(self, call: Call, error: Json) -> None:
        """Finish a call that was sent with a JSON-RPC `error`, unless it has finished since."""
        if call.can_accept_response:
            outcome = Outcome(self._host.now(), None, error, len(jsonrpc.encode(error)))
            self._finish(call, "failed", error["message"][:MAX_MESSAGE_LENGTH], outcome)

    def finish_as_unknown(self, call: Call, cause: str) -> None:
        """`cause` completes the sentence "The call was sent, but …"."""
        if call.state == "running":
            self._results.track_call(call)
            self.reject(call, create_outcome_unknown(call.id, cause), "unknown")

    def finish_with_outcome_of(self, waiter: Call, call: Call) -> None:
        """Finish a relay_result call. Its record refers to `call`, so history has one copy."""
        assert call.outcome
        result = {"content": [create_note_block(f"returned from the result of call {call.id}")]}
        outcome = Outcome(self._host.now(), result, error_code=call.outcome.error_code)
        self._finish(waiter, "ok" if call.state == "ok" else "failed", call.message, outcome, call)

    def cancel(self, call: Call, reason: str) -> None:
        if call.state not in OPEN_STATES:
            return
        if call.source and call.state == "running":
            call.source.cancel_request(call.request_id)
        effect = (
            "It had been sent, so it may have run." if call.send_count else "It was never sent."
        )
        self.reject(call, RelayError("cancelled", f"{reason} {effect}"), "cancelled")

    def cancel_request(self, request: ClientRequest, reason: str) -> None:
        """Cancel the call for which `request` waits. The request gets no response from it."""
        call = self._calls.open.get(request.call_id)
        if call and call.client_request is request:
            call.client_request = None
            self.cancel(call, reason)

    def cancel_calls_of_client(self, client: Client, *, only_waiting: bool = False) -> None:
        """The client has disconnected. Its calls that returned `still-running` continue."""
        for call in list((self._calls.waiting if only_waiting else self._calls.open).values()):
            if call.client is client and call.client_request:
                self.cancel(call, "Its client has disconnected.")

    def reject(
        self, call: Call, error: RelayError | RpcError, state: CallState = "refused"
    ) -> None:
        """Finish a call with an error of the relay's own."""
        outcome = Outcome(self._host.now())
        if isinstance(error, RelayError):
            outcome.error_code = error.code
        else:
            outcome.error_code = "not-found" if call.name else "bad-input"
        if call.send_count and state == "refused":
            # It was rejected between two input rounds, so "never sent" would not be true.
            code = error.code if isinstance(error, RelayError) else "not-found"
            message = f"The call began and requested input, but could not continue. {error}"
            error, state = RelayError(code, message), "cancelled"
        if isinstance(error, RelayError):
            outcome.result, outcome.error = error.create_response(call.method)
        else:
            outcome.error = error.error
        cancel_prompt_requests(call)
        self._finish(call, state, str(error), outcome)

    def _finish(
        self,
        call: Call,
        state: CallState,
        message: str,
        outcome: Outcome,
        responding_call: Call | None = None,
    ) -> None:
        self._calls.finish(call, state, message, outcome)
        self._results.on_call_finished(call)
        self._responder.send_outcome(responding_call or call, call)


def cancel_prompt_requests(call: Call) -> None:
    """Cancel the pending preview request and elicitation of the call's prompt."""
    if (prompt := call.prompt) is None or call.source is None:
        return
    if (request_id := prompt.preview_request_id) is not None:
        prompt.preview_request_id = None
        call.source.cancel_request(request_id)
    if prompt.was_elicited:
        call.client.cancel_input_requests(call.id, call.client_request)
