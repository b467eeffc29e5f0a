"""An independent model of what policy forbids. It imports nothing from the product.

It compares calls, tools and apps by identity, so it needs no name matching. It is an upper
bound: after a damaged file or a restart the product may refuse more than the model does.
"""

from dataclasses import dataclass, field

EFFECTS = ("read", "write", "destructive")
RESOURCE = "app://notes"


@dataclass(frozen=True)
class ModelRule:
    app: str | None
    name: str | None
    action: str | None
    key: str
    value: object


@dataclass(frozen=True)
class ModelCall:
    """A call as it is shown to the user, or as a tab receives it."""

    client: str
    tab: str
    app: str
    name: str
    action: str | None
    claimed_effect: str
    revision: int  # of the tool's definition


@dataclass
class PolicyModel:
    rules: list[ModelRule] = field(default_factory=list)
    is_ask_mode: bool = False
    confirm_by: str = "user"
    is_config_unreadable: bool = False
    is_read_only: bool = False
    is_dashboard_open: bool = False
    disabled_apps: set[str] = field(default_factory=set)
    consent_by_tab: dict[str, bool] = field(default_factory=dict)
    min_effects: dict[tuple[str, str], str] = field(default_factory=dict)
    # By call number: what was shown, its effect, and the requirements that the user granted.
    approvals: dict[int, tuple[ModelCall, str, set[str]]] = field(default_factory=dict)
    # Client (None for every client), app, name and requirement.
    persistent_approvals: set[tuple[str | None, str, str, str]] = field(default_factory=set)
    first_steps: dict[int, ModelCall] = field(default_factory=dict)

    def replace_config(self, rules, is_ask_mode, confirm_by):
        self.rules, self.is_ask_mode, self.confirm_by = rules, is_ask_mode, confirm_by
        self.is_config_unreadable = False
        self.persistent_approvals = {
            approval for approval in self.persistent_approvals if approval[0]
        }

    def observe_claim(self, app, name, effect):
        previous_effect = self.min_effects.get((app, name), "read")
        self.min_effects[app, name] = max(previous_effect, effect, key=EFFECTS.index)

    def record_approval(self, call_number, call, effect, requirements, duration):
        _, _, previous_requirements = self.approvals.get(call_number, (None, None, set()))
        self.approvals[call_number] = call, effect, requirements | previous_requirements
        if duration != "once":
            client = call.client if duration == "session" else None
            self.persistent_approvals |= {
                (client, call.app, call.name, requirement) for requirement in requirements
            }

    def get_effect(self, call):
        if call.name == RESOURCE:
            return "read"
        min_effect = self.min_effects.get((call.app, call.name), "read")
        claimed_effect = max(min_effect, call.claimed_effect, key=EFFECTS.index)
        return self._find_value(call, "effect") or claimed_effect

    def find_violation(self, call_number, call):
        """Return the reason why `call` must not run now, or None."""
        effect, decision = self.get_effect(call), self._find_value(call, "decision")
        if self.is_config_unreadable or decision == "deny":
            return "denied"
        if not self.consent_by_tab.get(call.tab, call.app not in self.disabled_apps):
            return "consent is off"
        if effect != "read" and (self.is_read_only or call.client == "read-only"):
            return "read-only"
        needs_approval = decision == "ask" or (
            not decision and self.is_ask_mode and effect != "read"
        )
        if needs_approval and not self._is_approved(call_number, call, effect, "approval"):
            return "not approved"
        needs_confirmation = (
            effect == "destructive" and self._find_value(call, "confirm") is not False
        )
        if needs_confirmation and not self._is_approved(call_number, call, effect, "confirmation"):
            can_ask_user = self.is_dashboard_open or call.client == "elicitation"
            if (can_ask_user and self.confirm_by == "user") or self.first_steps.get(
                call_number
            ) != call:
                return "not confirmed"
        return None

    def _is_approved(self, call_number, call, effect, requirement):
        shown_call, shown_effect, requirements = self.approvals.get(call_number, (None, "read", ()))
        is_shown = shown_call == call and EFFECTS.index(effect) <= EFFECTS.index(shown_effect)
        return (is_shown and requirement in requirements) or any(
            (client, call.app, call.name, requirement) in self.persistent_approvals
            for client in (call.client, None)
        )

    def _find_value(self, call, key):
        for rule in self.rules:
            selectors = (rule.app, call.app), (rule.name, call.name), (rule.action, call.action)
            if rule.key == key and all(
                expected in (None, actual) for expected, actual in selectors
            ):
                return rule.value
        return None
