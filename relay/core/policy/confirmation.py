"""Decides who must agree to a call before it is sent: nobody, its client or the user."""

from collections.abc import Callable

from relay.config.settings import Rule
from relay.core.model.call import Call
from relay.core.model.capabilities import can_elicit
from relay.core.model.effects import READ_ONLY_EFFECTS
from relay.core.model.hub_state import HubConfig
from relay.core.model.prompt import (
    APPROVAL_ONLY,
    CONFIRMATION_ONLY,
    NO_REQUIREMENTS,
    ApprovalPrompt,
    Requirement,
    Requirements,
)
from relay.core.model.source import Source
from relay.core.policy.decisions import (
    Allow,
    ApprovalDecision,
    RequireApproval,
    RequireConfirmation,
)
from relay.core.policy.grants import RepeatGrants, compute_digest
from relay.core.policy.rules import CallRules, RuleSet
from relay.core.policy.tool_policy import ToolPolicy

_MAX_SESSION_GRANTS = 500
_ALLOW = Allow()


class ConfirmationPolicy:
    def __init__(self, now: Callable[[], float], config: HubConfig, rules: RuleSet) -> None:
        self._config, self._rules = config, rules
        self.is_dashboard_open = False
        # For the second step of a two-step confirmation.
        self.confirmation_grants = RepeatGrants(now)
        # For the retry with which a modern client brings the input that the source requested.
        self.continuation_grants = RepeatGrants(now)

    def evaluate(self, call: Call, source: Source, rules: CallRules) -> ApprovalDecision:
        """Has no side effect."""
        requirements = self._list_requirements(call, source, rules)
        if call.prompt is None and not requirements:
            return _ALLOW
        prompt = self._select_prompt(call, source)
        requirements -= prompt.granted
        if call.state == "held" or prompt.is_unseen:
            return RequireApproval(prompt, requirements)
        if not requirements:
            return Allow(prompt)
        if "confirmation" not in requirements or self._is_confirmed_by_user(call, prompt):
            return RequireApproval(prompt, requirements)
        if not (call.has_confirm_argument and self.confirmation_grants.find_grant(call, source)):
            return RequireConfirmation(prompt)
        if "approval" in requirements:
            return RequireApproval(prompt, requirements, is_confirmed_by_client=True)
        return Allow(prompt, is_confirmed_by_client=True)

    def list_requirements(self, call: Call, source: Source) -> Requirements:
        return self._list_requirements(call, source, self._rules.get_call_rules(call, source))

    def grant_for_session(self, call: Call, source: Source, granted: Requirements) -> None:
        """Later calls of this tool by the call's client will not have these requirements."""
        rules = self._rules.get_call_rules(call, source)
        keys = [
            _create_session_key(call, source, requirement, rules.decision_rule)
            for requirement in granted & self._list_requirements(call, source, rules)
        ]
        grants = call.client.session_grants
        grants[:] = [*grants, *keys][-_MAX_SESSION_GRANTS:]
        call.client.save_state()

    def _list_requirements(self, call: Call, source: Source, rules: CallRules) -> Requirements:
        rule = rules.decision_rule
        is_write = call.effect not in READ_ONLY_EFFECTS
        default_decision = self._config.settings.policy.mode if is_write else "allow"
        decision = rule.decision if rule else default_decision
        requirements = APPROVAL_ONLY if decision == "ask" else NO_REQUIREMENTS
        if is_write and self._needs_confirmation(call, rules.tool_policy):
            requirements |= CONFIRMATION_ONLY
        if requirements and (grants := call.client.session_grants):
            return frozenset(
                requirement
                for requirement in requirements
                if _create_session_key(call, source, requirement, rule) not in grants
            )
        return requirements

    def _needs_confirmation(self, call: Call, tool_policy: ToolPolicy | None) -> bool:
        if call.tool is None or tool_policy is None:
            return False
        is_destructive = call.effect == "destructive"
        if not (is_destructive or tool_policy.may_be_destructive(call.arguments)):
            return False
        if not tool_policy.is_confirmation_on(call.arguments, self._config.settings.policy.confirm):
            return False
        if is_destructive and tool_policy.uses_relay_confirm:
            return True
        # Two-step confirmation is implemented by the tool itself, or does not apply to it.
        is_dry_run = call.tool.is_dry_run(call.arguments)
        return self._is_confirmed_by_user(call, call.prompt) and not is_dry_run

    def _is_confirmed_by_user(self, call: Call, prompt: ApprovalPrompt | None) -> bool:
        if prompt and prompt.is_for_user:
            return True
        # An interactive client is the user, who reads the response to the first step.
        if self._config.settings.policy.confirm_by != "user" or call.client.is_interactive:
            return False
        return self.is_dashboard_open or can_elicit(call)

    def _select_prompt(self, call: Call, source: Source) -> ApprovalPrompt:
        """The call's prompt, or a new one if that no longer matches the call."""
        previous = call.prompt
        if previous and previous.matches(source, call.tool, call.effect):
            return previous
        is_continuation = previous is None and call.is_continuation
        if is_continuation and (prompt := self.continuation_grants.find_grant(call, source)):
            return prompt
        prompt = ApprovalPrompt(source.id, source.load_id, call.tool, call.effect)
        if previous:
            prompt.is_for_user = previous.is_for_user
            prompt.is_unseen = previous.is_unseen or call.state == "held"
        return prompt


def _create_session_key(
    call: Call, source: Source, requirement: Requirement, rule: Rule | None
) -> str:
    """A session's grant ends when the tool's definition, or the rule that held it, changes."""
    subject = call.tool.definition if call.tool else (call.method, call.original_name)
    rule = rule if requirement == "approval" else None
    return compute_digest(requirement, source.app, subject, call.effect, rule)[:12].hex()
