"""The one place that decides whether a call may run."""

from relay.core.model.call import Call
from relay.core.model.client import Client
from relay.core.model.effects import READ_ONLY_EFFECTS
from relay.core.model.hub_state import HubConfig
from relay.core.model.source import Source
from relay.core.policy.confirmation import ConfirmationPolicy
from relay.core.policy.consent import Consent, describe_switch
from relay.core.policy.decisions import Allow, Deny, PolicyDecision
from relay.core.policy.matching import find_deciding_rule
from relay.core.policy.rules import RuleSet
from relay.core.registry.source_names import matches_source
from relay.protocol.relay_errors import ErrorCode, RelayError


class Policy:
    def __init__(
        self, config: HubConfig, rules: RuleSet, consent: Consent, confirmation: ConfirmationPolicy
    ) -> None:
        self._config, self._rules = config, rules
        self._consent, self._confirmation = consent, confirmation
        self.is_read_only = False  # for all clients

    def evaluate(self, call: Call, source: Source) -> PolicyDecision:
        """Decide on a routed call whose `effect` is set. It has no side effect."""
        if source.is_builtin:
            return Allow()
        if error := self._config.settings_error:
            return _deny("denied", f"the user's rules cannot be read. Tell them: {error}")
        rules = self._rules.get_call_rules(call, source)
        groups = rules.tool_policy.groups if rules.tool_policy else ()
        if (group := self._consent.find_disabled_group(source, groups)) is not None:
            return _deny(
                "control-disabled",
                f"control of {describe_switch(source.title, group)} is off. Ask the user to turn"
                " it on in tabrelay's dashboard.",
            )
        is_write = call.effect not in READ_ONLY_EFFECTS
        if is_write and self.is_read_only_for(call.client):
            cause = "this client is read-only" if call.client.is_read_only else "read-only is on"
            return _deny(
                "read-only",
                f"{cause}, and this call would change the app. Reads still work. Ask the user if"
                " the change is needed.",
            )
        if rules.decision_rule and rules.decision_rule.decision == "deny":
            return _deny("denied", "the user's rules deny this call. Ask them if it is needed.")
        if is_write and call.allowed_sources and not _is_allowed_source(call, source):
            return _deny(
                "wrong-source",
                f"this write is for {call.allowed_sources[0]}, and it would go to {source.app}.",
            )
        return self._confirmation.evaluate(call, source, rules)

    def allows_lookup(self, source: Source, kind: str, original_name: str) -> bool:
        """For completions and change notifications, which cannot wait for an approval."""
        if self._config.settings_error or not self._consent.is_on(source):
            return False
        rules = self._rules.select_rules(source, kind, original_name)
        rule = find_deciding_rule(rules, "decision", None)
        return rule is None or rule.decision == "allow"

    def is_read_only_for(self, client: Client) -> bool:
        return self.is_read_only or client.is_read_only


def _deny(code: ErrorCode, reason: str) -> Deny:
    return Deny(RelayError(code, f"Not sent: {reason}"))


def _is_allowed_source(call: Call, source: Source) -> bool:
    return any(matches_source(name, source) for name in call.allowed_sources)
