"""Holds calls for the user's approval, and applies the user's response."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from relay.config.settings import Effect
from relay.core.calls import elicitation
from relay.core.calls.argument_edits import apply_edit
from relay.core.calls.arguments import ArgumentReader
from relay.core.calls.call_table import CallTable
from relay.core.calls.finisher import CallFinisher, cancel_prompt_requests
from relay.core.calls.input_requests import InputRequests
from relay.core.model.call import LIST_KIND_BY_METHOD, Call
from relay.core.model.capabilities import ELICITATION_METHOD, can_elicit
from relay.core.model.effects import is_stronger
from relay.core.model.hub_state import HubConfig
from relay.core.model.prompt import (
    ALL_REQUIREMENTS,
    APPROVAL_ONLY,
    CONFIRMATION_ONLY,
    ApprovalPrompt,
    Requirements,
)
from relay.core.model.signal import Signal
from relay.core.model.source import Source
from relay.core.policy.confirmation import ConfirmationPolicy
from relay.core.policy.rule_request import RuleRequest
from relay.core.policy.rules import RuleSet
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import RelayError
from relay.util.errors import UserError
from relay.util.text import truncate_text

_CHANGED_NOTICE = "The tool or its page changed while this call waited."

# The callback runs when the rules apply, or have failed to save.
RuleSaver = Callable[[RuleRequest, Callable[[], None]], None]


class Approvals:
    def __init__(
        self,
        config: HubConfig,
        rules: RuleSet,
        confirmation: ConfirmationPolicy,
        calls: CallTable,
        finisher: CallFinisher,
        arguments: ArgumentReader,
        input_requests: InputRequests,
    ) -> None:
        self._config, self._rules, self._confirmation = config, rules, confirmation
        self._calls, self._finisher = calls, finisher
        self._arguments, self._input_requests = arguments, input_requests
        self.save_rules: RuleSaver = lambda request, on_done: on_done()  # the hub replaces it
        # The user has approved the call, which is to be dispatched again.
        self.call_ready: Signal[Call] = Signal()

    def hold_call(
        self, call: Call, source: Source, prompt: ApprovalPrompt, requirements: Requirements
    ) -> None:
        """Show the call to the user, in the dashboard or else in the call's client."""
        if call.state != "held":
            message = f"{_CHANGED_NOTICE * prompt.is_unseen} {prompt.preview}".strip()
            self._calls.transition(call, "held", message)
            self._calls.enqueue(call, self._config.settings.calls.wait_for_approval)
        # A client may collect its user's confirmation, but never an approval that a rule requires.
        may_elicit = requirements == CONFIRMATION_ONLY and not call.client.is_interactive
        is_displayed = self._confirmation.is_dashboard_open or prompt.was_elicited
        if may_elicit and not is_displayed and can_elicit(call):
            prompt.was_elicited = True
            params = elicitation.create_params(call, source, prompt.preview)
            on_response = partial(self._on_elicitation_response, call, prompt)
            self._input_requests.request_input(call, ELICITATION_METHOD, params, on_response)

    def mark_held_calls_seen(self) -> list[Call]:
        calls = self._calls.list_held_calls()
        for call in calls:
            assert call.prompt
            call.prompt.is_unseen = False
        return calls

    def verify_approval(
        self, call_id: int, arguments: Json | None, displayed: tuple[Effect, str] | None = None
    ) -> Call:
        """Raise `UserError` if the call cannot be approved with `arguments`.

        `displayed` is the effect and the message that the user saw.
        """
        call = self._get_held_call(call_id)
        assert call.source and call.prompt
        if displayed:
            effect, message = displayed
            call.prompt.is_unseen = is_stronger(call.effect, effect) or message != call.message
        if call.prompt.is_unseen or not call.prompt.matches(call.source, call.tool, call.effect):
            raise UserError(
                f"Call {call_id} changed while it waited, and its effect is now {call.effect}."
                " Review it in the dashboard or with `tabrelay held`, then approve it again."
            )
        if arguments is not None and call.tool:
            try:
                self._arguments.validate_arguments(call.source, call.tool, arguments)
            except RelayError as error:
                raise UserError(f"{error} The call is still held.") from None
        return call

    def approve_call(
        self, call_id: int, arguments: Json | None, *, for_session: bool = False
    ) -> None:
        """The user's approval, in the dashboard or the CLI. `arguments` replace the call's."""
        call = self.verify_approval(call_id, arguments)
        self._grant_requirements(call, ALL_REQUIREMENTS, for_session)
        if arguments is not None:
            apply_edit(call, arguments)
        self.call_ready.emit(call)

    def deny_call(self, call_id: int, reason: str) -> None:
        advice = f"Their reason: {reason}" if reason else "Ask them what to do instead."
        error = RelayError("denied", f"The user denied this call, so it did not run. {advice}")
        self._finisher.reject(self._get_held_call(call_id), error)

    def create_rule_request(self, call: Call) -> RuleRequest:
        """For an approval that is to apply always."""
        assert call.source
        # A call stays held after ask mode is turned off, and then it has no requirement.
        requirements = self._confirmation.list_requirements(call, call.source) or APPROVAL_ONLY
        target = self._rules.create_target(
            call.source, LIST_KIND_BY_METHOD[call.method], call.original_name
        )
        return RuleRequest(target, call.arguments, requirements)

    def _get_held_call(self, call_id: int) -> Call:
        call = self._calls.open.get(call_id)
        if call is None or call.state != "held":
            raise UserError(f"Call {call_id} is not waiting for approval.")
        return call

    def _on_elicitation_response(
        self, call: Call, prompt: ApprovalPrompt, result: Any, error: Json | None
    ) -> None:
        def is_pending() -> bool:
            return call.prompt is prompt and call.state == "held"

        def release_call() -> None:
            if is_pending():
                self._grant_requirements(call, CONFIRMATION_ONLY, duration == "session")
                self.call_ready.emit(call)

        if not is_pending():
            return
        duration = elicitation.parse_response(call, result)
        if duration is None:
            self._finisher.reject(call, _create_not_confirmed_error(error))
        elif duration == "always":
            request = self.create_rule_request(call)
            self.save_rules(request._replace(requirements=CONFIRMATION_ONLY), release_call)
        else:
            release_call()

    def _grant_requirements(self, call: Call, granted: Requirements, for_session: bool) -> None:
        assert call.source and call.prompt
        if for_session:
            self._confirmation.grant_for_session(call, call.source, granted)
        cancel_prompt_requests(call)
        call.prompt = replace(call.prompt, granted=call.prompt.granted | granted, is_unseen=False)
        self._calls.transition(call, "queued")


def _create_not_confirmed_error(error: Json | None) -> RelayError:
    cause = f"failed ({truncate_text(error['message'], 200)})" if error else "was not accepted"
    return RelayError(
        "denied",
        f"Not sent: the confirmation prompt in the client {cause}. Ask the user what to do. They"
        " can also confirm calls in tabrelay's dashboard.",
    )
