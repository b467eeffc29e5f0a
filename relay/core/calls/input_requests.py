"""Forwards a source's elicitation, sampling and roots requests to the client of its call.

A legacy source sends a request, and a modern one responds with `input_required`. A legacy client
is sent requests. A modern client gets `input_required` and repeats the call with the input; after
`still-running`, that response goes to its next relay_result.
"""

import os
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from relay.core.calls.call_table import CallTable
from relay.core.calls.finisher import CallFinisher
from relay.core.calls.responder import Responder, send_response
from relay.core.calls.result_store import ResultStore
from relay.core.calls.result_waiters import ResultWaiters
from relay.core.model.call import Call
from relay.core.model.capabilities import find_capability_error
from relay.core.model.client import Client, ClientRequest
from relay.core.model.host import Host
from relay.core.model.prompt import ALL_REQUIREMENTS, ApprovalPrompt
from relay.core.model.request import ResponseCallback
from relay.core.model.signal import Signal
from relay.core.policy.grants import RepeatGrants
from relay.protocol.constants import INPUT_REQUEST_CAPABILITIES, MODERN_VERSION
from relay.protocol.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, Json, RpcError

MAX_INPUT_ROUNDS = 32
MAX_INPUT_REQUESTS = 64
# A request whose `requestState` has this prefix is never a new call, even for a later hub.
_STATE_PREFIX = "tabrelay:"
# Escapes a source's own state that has the same prefix, as another hub's does.
_ESCAPE_PREFIX = _STATE_PREFIX + "="


class _InputRequest(NamedTuple):
    method: str
    params: Json
    respond: ResponseCallback


class _SuspendedCall(Struct):
    """A call that stays open while its modern client collects the input."""

    call: Call
    request_state: str
    pending: dict[str, _InputRequest] = {}
    request_count: int = 0

    def create_result(self) -> Json:
        return {
            "resultType": "input_required",
            "inputRequests": {
                key: {"method": request.method, "params": request.params}
                for key, request in self.pending.items()
            },
            "requestState": self.request_state,
        }


class InputRequests:
    def __init__(
        self,
        host: Host,
        calls: CallTable,
        results: ResultStore,
        responder: Responder,
        finisher: CallFinisher,
        waiters: ResultWaiters,
        continuation_grants: RepeatGrants,
    ) -> None:
        self._host, self._calls, self._results = host, calls, results
        self._responder, self._finisher, self._waiters = responder, finisher, waiters
        self._continuation_grants = continuation_grants
        self._suspended: dict[str, _SuspendedCall] = {}  # by `requestState`
        # The call has the input that its source requested, and is to be dispatched again.
        self.call_ready: Signal[Call] = Signal()

    def request_input(
        self, call: Call, method: str, params: Json, respond: ResponseCallback
    ) -> None:
        if error := find_capability_error(call, method, params):
            respond(None, error)
        elif call.protocol == MODERN_VERSION:
            self._suspend_call(call, _InputRequest(method, params, respond))
        else:
            if params.get("mode") == "url":
                # Only legacy MCP has this field, and requires it.
                params = {"elicitationId": os.urandom(8).hex(), **params}
            call.client.send_input_request(call.id, call.client_request, method, params, respond)

    def resume_call(self, client: Client, request: ClientRequest, params: Json) -> bool:
        """Return whether `request` continues a suspended call, to which it is then attached."""
        state = params["requestState"]
        if not isinstance(state, str) or not state.startswith(_STATE_PREFIX):
            return False
        if state.startswith(_ESCAPE_PREFIX):
            params["requestState"] = state.removeprefix(_ESCAPE_PREFIX)
            return False
        suspended = self._suspended.get(state)
        if suspended is None or not _may_resume(suspended.call, client, request):
            message = "This requestState is unknown or has expired. The call may have run in part."
            raise RpcError(INVALID_PARAMS, message)
        call = suspended.call
        call.client, call.client_request, request.call_id = client, request, call.id
        call.request_received_at = self._host.now()
        if call.state == "running":
            call.deadline = 0.0
        if call.outcome:
            del self._suspended[state]
            self._responder.send_outcome(call, call)
        else:
            self._forward_responses(suspended, params.get("inputResponses"))
        return True

    def handle_input_required(self, call: Call, result: Json, size: int) -> None:
        """Forward `result` to a modern client. Otherwise collect the input and call again."""
        requests, state = result.get("inputRequests") or {}, result.get("requestState")
        if not _is_well_formed(requests) or call.send_count >= MAX_INPUT_ROUNDS:
            message = "The source requested input in an invalid form, or too many times"
            self._finisher.finish_with_error(call, {"code": INTERNAL_ERROR, "message": message})
        elif error := _find_unsupported_request(call, requests):
            self._finisher.finish_with_error(call, error)
        elif (call.protocol == MODERN_VERSION and call.client_request) or call.state != "running":
            if call.prompt:
                # The client's retry with the input needs no second approval.
                self._continuation_grants.add_grant(call, call.prompt)
            if isinstance(state, str) and state.startswith(_STATE_PREFIX):
                result["requestState"] = _ESCAPE_PREFIX + state
            self._finisher.finish_with_result(call, result, size)
        else:
            self._collect_input(call, requests, state)

    def tick(self) -> None:
        for state, suspended in list(self._suspended.items()):
            call = suspended.call
            if self._results.find_call(call.id) is None:
                del self._suspended[state]
            elif call.outcome is None and call.method == "tools/call":
                for waiter in self._waiters.list_waiters(call):
                    if waiter.client is call.client and waiter.protocol == MODERN_VERSION:
                        send_response(waiter, suspended.create_result())

    def _suspend_call(self, call: Call, request: _InputRequest) -> None:
        suspended = next((s for s in self._suspended.values() if s.call is call), None)
        if suspended is None:
            state = _STATE_PREFIX + os.urandom(16).hex()
            suspended = self._suspended[state] = _SuspendedCall(call, state)
        if len(suspended.pending) >= MAX_INPUT_REQUESTS:
            message = "Too many input requests are pending"
            request.respond(None, {"code": INTERNAL_ERROR, "message": message})
            return
        suspended.request_count += 1
        suspended.pending[f"q{suspended.request_count}"] = request
        self._send_pending_requests(suspended)

    def _send_pending_requests(self, suspended: _SuspendedCall) -> None:
        self._results.track_call(suspended.call)
        send_response(suspended.call, suspended.create_result())

    def _forward_responses(self, suspended: _SuspendedCall, responses: Any) -> None:
        for key in suspended.pending.keys() & (responses if isinstance(responses, dict) else {}):
            # Any other value is not a response, so its request is sent again.
            if isinstance(responses[key], dict):
                suspended.pending.pop(key).respond(responses[key], None)
        if suspended.pending:
            self._send_pending_requests(suspended)
        else:
            del self._suspended[suspended.request_state]

    def _collect_input(self, call: Call, requests: dict[str, Json], state: Any) -> None:
        responses: Json = {}

        def on_response(key: str, result: Any, error: Json | None) -> None:
            if error:
                self._finisher.finish_with_error(call, error)
                return
            responses[key] = result
            if len(responses) == len(requests):
                self._start_next_round(call, responses, state)

        if not requests:
            self._start_next_round(call, responses, state)
        for key, request in requests.items():
            params = request.get("params") or {}
            self.request_input(call, request["method"], params, partial(on_response, key))

    def _start_next_round(self, call: Call, responses: Json, state: Any) -> None:
        if call.state != "running":
            return
        assert call.source
        fields = {"inputResponses": responses or None, "requestState": state}
        params = {key: value for key, value in call.params.items() if key not in fields}
        call.params = params | {key: value for key, value in fields.items() if value is not None}
        # The call has begun, so it needs no further approval unless it changes.
        call.prompt = ApprovalPrompt(
            call.source.id, call.source.load_id, call.tool, call.effect, ALL_REQUIREMENTS
        )
        self._calls.transition(call, "queued")
        self.call_ready.emit(call)


def _may_resume(call: Call, client: Client, request: ClientRequest) -> bool:
    """Its client may have a new connection, so `requestState` is what identifies it."""
    is_same_request = call.client_request is None and call.method == request.method
    return is_same_request and client.can_access_calls_of(call.client)


def _find_unsupported_request(call: Call, requests: dict[str, Json]) -> Json | None:
    errors = (
        find_capability_error(call, request["method"], request.get("params") or {})
        for request in requests.values()
    )
    return next(filter(None, errors), None)


def _is_well_formed(requests: Any) -> bool:
    return (
        isinstance(requests, dict)
        and len(requests) <= MAX_INPUT_REQUESTS
        and all(
            isinstance(request, dict)
            and isinstance(request.get("method"), str)
            and request["method"] in INPUT_REQUEST_CAPABILITIES
            and isinstance(request.get("params") or {}, dict)
            for request in requests.values()
        )
    )
