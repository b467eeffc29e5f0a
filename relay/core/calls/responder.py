"""Sends the responses to a call's client, in a form that the client accepts."""

from functools import partial
from typing import Any

from relay.core.adapt.fast_path import is_compatible, is_compatible_resource
from relay.core.adapt.other_results import (
    adapt_error,
    adapt_resource_or_prompt,
    convert_to_tool_result,
)
from relay.core.adapt.results import AdaptedResult, ResultTarget, adapt_result
from relay.core.calls.reloads import mark_reload_reported
from relay.core.calls.result_store import ResultStore
from relay.core.model.call import Call
from relay.core.model.client import ClientResponse
from relay.core.model.host import Host
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import RelayError


class Responder:
    """In each method, `recipient` is `call` itself or a relay_result call that requests it."""

    def __init__(self, host: Host, results: ResultStore) -> None:
        self._host, self._results = host, results

    def send_outcome(self, call: Call, recipient: Call) -> None:
        """Respond to the pending request of `recipient`, if any, with the outcome of `call`."""
        request, client, outcome = recipient.client_request, recipient.client, call.outcome
        assert outcome
        if request is None:
            return
        notes = call.notes if call.send_count else ()
        if notes:
            mark_reload_reported(call, client)
        if client.is_interactive:
            recipient.notes = notes
            send_response(recipient, outcome.result, outcome.error)
            return
        profile, protocol, tool = client.profile, request.protocol, recipient.tool
        has_output_schema = bool(
            tool and not recipient.is_wrapped and tool.has_output_schema(profile, protocol)
        )
        offset = block = 0
        if recipient is not call:
            offset, block = (int(recipient.arguments.get(key, 0)) for key in ("offset", "block"))
            notes += recipient.notes
        result = outcome.aliased_result or outcome.result
        if call.method == "tools/call" and not (notes or offset or block):
            is_unchanged = is_compatible(result, outcome.size, profile, protocol, has_output_schema)
        else:
            is_read = recipient.method == "resources/read"
            is_unchanged = is_read and is_compatible_resource(result, outcome.size, profile)
        if is_unchanged:
            send_response(recipient, result)
        else:
            target = ResultTarget(
                call.id, profile, protocol, has_output_schema, offset, block, notes
            )
            self._send_adapted(call, recipient, result, outcome.error, target)

    def _send_adapted(
        self, call: Call, recipient: Call, result: Any, error: Json | None, target: ResultTarget
    ) -> None:
        if error:
            adapted = adapt_error(error, call.result_size, target)
            # relay_result returns a long error as a tool result, which can be paged.
            if recipient is call or not adapted.is_truncated:
                self._send_after_retaining(call, recipient, adapted, is_error=True)
                return
        self._host.run_in_thread(
            partial(_adapt_response, recipient.method, call.method, result, error, target),
            partial(self._on_adapted, call, recipient),
        )

    def _on_adapted(self, call: Call, recipient: Call, adapted: AdaptedResult | Exception) -> None:
        if isinstance(adapted, RelayError):
            send_relay_error(recipient, adapted)
        elif isinstance(adapted, Exception):
            message = f"The call ran, but its result cannot be forwarded: {adapted}"
            send_relay_error(recipient, RelayError("too-large", message))
        else:
            for note in adapted.notes:
                self._host.log_event(recipient.client.name, f"{call.name}: {note}")
            self._send_after_retaining(call, recipient, adapted, is_error=False)

    def _send_after_retaining(
        self, call: Call, recipient: Call, adapted: AdaptedResult, *, is_error: bool
    ) -> None:
        """A truncated response refers to the rest, which must be retained by then."""
        response = (None, adapted.result) if is_error else (adapted.result, None)
        if adapted.is_truncated:
            self._results.retain_call(call, partial(send_response, recipient, *response))
        else:
            send_response(recipient, *response)


def send_response(call: Call, result: Any, error: Json | None = None) -> None:
    """Respond to the call's pending request, if it has one. No request gets two responses."""
    if (request := call.client_request) is None:
        return
    call.client_request = None
    outcome = call.outcome
    size, code = (outcome.size, outcome.error_code) if outcome else (0, "still-running")
    response = ClientResponse(result, error, size, code, call.message, call.notes)
    call.client.send_response(request, response)


def send_relay_error(call: Call, error: RelayError) -> None:
    send_response(call, *error.create_response(call.method))


def create_still_running_error(call: Call) -> RelayError:
    source = call.source
    if call.state == "held":
        activity = "is waiting for the user's approval. Tell them so"
    elif call.state == "queued":
        activity = f"is waiting for its {source.kind if source else 'tab'}"
    elif source and source.is_tab and source.state == "unresponsive":
        activity = (
            "was sent, and its tab has stopped responding. Ask the user to bring the tab to the"
            " front"
        )
    else:
        activity = "is still running"
    progress = {} if call.progress is None else {"progress": call.progress, "total": call.total}
    return RelayError(
        "still-running",
        f"The call {activity}. Do not repeat it: call relay_result with this `call` to wait for"
        " it.",
        call=call.id,
        state=call.state,
        **progress,
    )


def _adapt_response(
    recipient_method: str, method: str, result: Any, error: Json | None, target: ResultTarget
) -> AdaptedResult:
    if recipient_method == "tools/call":
        return adapt_result(convert_to_tool_result(method, result, error), target)
    return adapt_resource_or_prompt(method, result, target)
