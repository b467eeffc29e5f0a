"""Attaches the prompt of a policy decision to its call, and fetches the page's preview for it."""

from functools import partial
from typing import Any

from relay.core.calls.call_table import CallTable
from relay.core.calls.finisher import cancel_prompt_requests
from relay.core.model.call import Call
from relay.core.model.hub_state import IdGenerator
from relay.core.model.prompt import CONFIRMATION_ONLY, ApprovalPrompt
from relay.core.model.request import CallbackHandler, SourceRequest
from relay.core.model.signal import Signal
from relay.core.model.source import Source
from relay.core.policy.confirmation import ConfirmationPolicy
from relay.core.policy.decisions import ApprovalDecision, RequireApproval, RequireConfirmation
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import RelayError
from relay.util.text import truncate_text

PREVIEW_TIMEOUT_SECONDS = 2.0
_MAX_PREVIEW_LENGTH = 2000


class CallPrompts:
    def __init__(
        self, ids: IdGenerator, confirmation: ConfirmationPolicy, calls: CallTable
    ) -> None:
        self._ids, self._confirmation, self._calls = ids, confirmation, calls
        # The call's preview has arrived or timed out, so it is to be dispatched again.
        self.call_ready: Signal[Call] = Signal()

    def attach_prompt(self, call: Call, prompt: ApprovalPrompt, decision: ApprovalDecision) -> None:
        """Make the decision's prompt the call's, and consume the grants that it relies on."""
        if prompt is not call.prompt:
            if call.prompt is None and call.is_continuation:
                self._confirmation.continuation_grants.remove_grant(call)
            cancel_prompt_requests(call)
            call.prompt = prompt
            if call.state == "held":
                self._calls.transition(call, "queued")
        if isinstance(decision, RequireApproval):
            prompt.is_for_user = True
        if not isinstance(decision, RequireConfirmation) and decision.is_confirmed_by_client:
            self._confirmation.confirmation_grants.remove_grant(call)
            prompt.granted |= CONFIRMATION_ONLY

    def await_preview(self, call: Call, source: Source, prompt: ApprovalPrompt) -> None:
        """Request the preview, unless that has been done."""
        if prompt.was_preview_requested:
            return
        request_id = prompt.preview_request_id = self._ids.generate()
        prompt.was_preview_requested = True
        self._calls.enqueue(call, PREVIEW_TIMEOUT_SECONDS)
        params = {"name": call.original_name, "arguments": call.arguments}
        handler = CallbackHandler(partial(self._on_preview, call, prompt))
        source.send_request(SourceRequest(request_id, "tabrelay/preview", params, handler))

    def skip_preview(self, call: Call) -> None:
        cancel_prompt_requests(call)
        call.deadline = 0.0
        self.call_ready.emit(call)

    def issue_confirmation(self, call: Call, source: Source, prompt: ApprovalPrompt) -> RelayError:
        """Let the client repeat the call with `confirm: true`, and return the error for it."""
        self._confirmation.confirmation_grants.add_grant(call, prompt)
        arguments = truncate_text(jsonrpc.encode(call.arguments).decode(), 300)
        summary = prompt.preview or f"It would run {call.name} in {source.title} with {arguments}."
        return RelayError(
            "confirm-required",
            f"Nothing has run: this call is destructive. {summary} If that is what the user"
            " wants, repeat the call with the same arguments and `confirm: true`.",
            **({"preview": prompt.preview} if prompt.preview else {}),
        )

    def _on_preview(
        self, call: Call, prompt: ApprovalPrompt, result: Any, error: Json | None
    ) -> None:
        if call.prompt is prompt and prompt.preview_request_id and call.state == "queued":
            text = jsonrpc.decode_raw(result.get("text")) if isinstance(result, dict) else None
            if isinstance(text, str):
                prompt.preview = truncate_text(text, _MAX_PREVIEW_LENGTH)
            prompt.preview_request_id, call.deadline = None, 0.0
            self.call_ready.emit(call)
