"""The one pipeline of every call: parse, route, validate, evaluate policy, send, finish."""

from typing import Any

from relay.core.calls.approvals import Approvals
from relay.core.calls.arguments import ArgumentReader
from relay.core.calls.call_table import CallTable
from relay.core.calls.finisher import MAX_MESSAGE_LENGTH, CallFinisher
from relay.core.calls.input_requests import InputRequests
from relay.core.calls.prompts import CallPrompts
from relay.core.calls.reloads import add_reload_note
from relay.core.calls.result_store import ResultStore
from relay.core.calls.roots import Roots
from relay.core.model.call import NAME_KEYS, Call
from relay.core.model.client import Client, ClientRequest
from relay.core.model.hub_state import HubConfig, IdGenerator
from relay.core.model.request import ResponseCallback, ResponseHandler, SourceRequest
from relay.core.model.source import Source
from relay.core.policy.consent import Consent
from relay.core.policy.decisions import (
    Allow,
    ApprovalDecision,
    Deny,
    RequireApproval,
    RequireConfirmation,
)
from relay.core.policy.evaluation import Policy
from relay.core.routing.router import Router
from relay.protocol import jsonrpc
from relay.protocol.constants import CLIENT_CAPABILITIES
from relay.protocol.jsonrpc import INTERNAL_ERROR, InvalidMessageError, Json, RpcError
from relay.protocol.relay_errors import RelayError, create_json_result


class Dispatcher(ResponseHandler):
    def __init__(
        self,
        *,
        config: HubConfig,
        ids: IdGenerator,
        calls: CallTable,
        arguments: ArgumentReader,
        router: Router,
        policy: Policy,
        consent: Consent,
        prompts: CallPrompts,
        approvals: Approvals,
        roots: Roots,
        input_requests: InputRequests,
        results: ResultStore,
        finisher: CallFinisher,
    ) -> None:
        self._config, self._ids, self._calls = config, ids, calls
        self._arguments, self._router = arguments, router
        self._policy, self._consent = policy, consent
        self._prompts, self._approvals = prompts, approvals
        self._roots, self._input_requests = roots, input_requests
        self._results, self._finisher = results, finisher

    # From the client to the source

    def submit_call(self, client: Client, request: ClientRequest, params: Json, size: int) -> None:
        """Start a call. `request` gets exactly one response, possibly before this returns."""
        if "requestState" in params and self._input_requests.resume_call(client, request, params):
            return
        call = self._calls.add_call(client, request, params, size)
        try:
            self._arguments.parse_call(call)
            self._calls.enforce_limits()
        except (RelayError, RpcError) as error:
            self._finisher.reject(call, error)
        else:
            self.dispatch(call)

    def dispatch(self, call: Call) -> None:
        """Send, hold, queue or reject a call. Each step runs again whenever the call is retried."""
        try:
            route = self._router.resolve_route(call)
            if route is None:
                self._wait_for_source(call, None)
                return
            source = route.source
            call.name, call.original_name, call.tool = route.name, route.original_name, route.tool
            if call.tool:
                self._arguments.prepare_arguments(call, source, call.tool)
            decision = self._policy.evaluate(call, source)
            if isinstance(decision, Deny):
                self._finisher.reject(call, decision.error)
            elif self._router.is_available(source) and self._roots.prepare_call(call, source):
                self._apply_decision(call, source, decision)
            else:
                self._wait_for_source(call, source)
        except (RelayError, RpcError) as error:
            self._finisher.reject(call, error)

    def retry_waiting_calls(self) -> None:
        """Call after any change to sources or policy."""
        for call in list(self._calls.waiting.values()):
            if call.id in self._calls.waiting:
                self.dispatch(call)

    def _wait_for_source(self, call: Call, source: Source | None) -> None:
        timeout = None
        if call.state == "queued" and not call.deadline:
            timeout = self._config.settings.calls.wait_for_tab
            call.message = f"Waiting for {source.title if source else 'a tab'}"
        self._calls.enqueue(call, timeout)

    def _apply_decision(self, call: Call, source: Source, decision: ApprovalDecision) -> None:
        if decision.prompt:
            self._prompts.attach_prompt(call, decision.prompt, decision)
        match decision:
            case Allow():
                self._send_call(call, source)
            case _ if call.state != "held" and decision.prompt.is_preview_missing:
                self._prompts.await_preview(call, source, decision.prompt)
            case RequireConfirmation(prompt):
                self._finisher.reject(call, self._prompts.issue_confirmation(call, source, prompt))
            case RequireApproval(prompt, requirements):
                self._approvals.hold_call(call, source, prompt, requirements)

    def _send_call(self, call: Call, source: Source) -> None:
        self._consent.apply_off_after_rules(call, source)
        add_reload_note(call, source)
        self._calls.transition(call, "running")
        call.request_id = self._ids.generate() if call.send_count else call.id
        call.send_count += 1
        params = {**call.params, NAME_KEYS[call.method]: call.original_name}
        if call.tool:
            params["arguments"] = call.arguments
        params["_meta"] = {
            **call.meta,
            # Tokens of different clients collide, and the dashboard always shows progress.
            "progressToken": call.request_id,
            "tabrelay/actor": call.client.actor,
            CLIENT_CAPABILITIES: call.capabilities,
        }
        source.send_request(self._create_request(call, params))

    def _create_request(self, call: Call, params: Json) -> SourceRequest:
        return SourceRequest(
            call.request_id, call.method, params, self,
            call.id, call.client.id, call.capabilities, call.size,
        )  # fmt: skip

    # From the source to the client

    def on_result(self, request: SourceRequest, result: Any, size: int) -> None:
        call = self._results.find_call(request.call_id)
        if call is None or not call.can_accept_response:
            return
        if not isinstance(result, dict):
            # A tab that responds with a bare value has still run the call.
            self._finisher.finish_with_result(call, create_json_result(result), size)
        elif result.get("resultType") == "input_required":
            self._input_requests.handle_input_required(call, jsonrpc.decode_raw(result), size)
        else:
            self._finisher.finish_with_result(call, result, size)

    def on_error(self, request: SourceRequest, error: Json) -> None:
        if call := self._results.find_call(request.call_id):
            self._finisher.finish_with_error(call, error)

    def on_connection_lost(self, request: SourceRequest, cause: str) -> None:
        if call := self._find_running_call(request):
            self._finisher.finish_as_unknown(call, cause)

    def on_not_sent(self, request: SourceRequest, cause: str, *, can_retry: bool) -> None:
        if (call := self._find_running_call(request)) is None:
            return
        call.send_count -= 1
        self._calls.transition(call, "queued")
        if can_retry and not call.was_retried:
            call.was_retried = True
            self.dispatch(call)
        else:
            self._finisher.reject(call, RelayError("no-tab", f"Not sent: {cause}"))

    def on_invalid_response(self, request: SourceRequest, error: InvalidMessageError) -> None:
        message = f"The call ran, but its result cannot be forwarded. {error}"
        if not error.cause:
            self.on_error(request, {**error.error, "code": INTERNAL_ERROR, "message": message})
        elif call := self._find_running_call(request):
            too_large = RelayError("too-large", f"{message}. Request less at a time.")
            self._finisher.reject(call, too_large, "failed")

    def on_response_repaired(self, request: SourceRequest, note: str) -> None:
        if call := self._find_running_call(request):
            call.add_notes(note)

    def on_progress(self, request: SourceRequest, params: Json) -> None:
        call, progress = self._find_running_call(request), params.get("progress")
        if call is None or not _is_number(progress):
            return
        # MCP requires progress to increase, and clients drop a notification with a mistyped field.
        if call.progress is not None and params["progress"] <= call.progress:
            return
        if not _is_number(params.get("total")):
            params.pop("total", None)
        if not isinstance(params.get("message"), str):
            params.pop("message", None)
        message = params.get("message", call.message)[:MAX_MESSAGE_LENGTH]
        self._calls.set_progress(call, params["progress"], params.get("total"), message)
        if call.client_request:
            call.client.send_progress(call.client_request, params)

    def on_log_message(self, request: SourceRequest, params: Json) -> None:
        if (call := self._find_running_call(request)) and call.client_request:
            call.client.send_log_message(call.client_request, params)

    def on_input_request(
        self, request: SourceRequest, method: str, params: Json, respond: ResponseCallback
    ) -> None:
        if call := self._find_running_call(request):
            self._input_requests.request_input(call, method, params, respond)
        else:
            super().on_input_request(request, method, params, respond)

    def find_disconnected_request(self, source: Source, request_id: object) -> SourceRequest | None:
        """The request to which `source` responds late, on a new connection or to a new hub."""
        call = self._results.find_disconnected_call(source, request_id)
        return self._create_request(call, {}) if call else None

    def _find_running_call(self, request: SourceRequest) -> Call | None:
        call = self._calls.open.get(request.call_id)
        return call if call and call.state == "running" else None


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 1 << 63)
