"""The effect of a tool's calls: by the user's rules, else its app's profile, else its hints."""

from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from relay.config.app_profile import ProfileRule
from relay.config.settings import Effect, Rule
from relay.core.model.effects import EFFECT_RANKS, is_stronger
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.core.policy.matching import (
    find_deciding_rule,
    find_default_rule,
    matches_arguments,
    matches_tool_name,
)


class _DefaultEffect(NamedTuple):
    """The effect of a call that matches no conditional rule."""

    effect: Effect
    reason: str
    is_known: bool = True
    has_dropped_hints: bool = False  # it may be destructive without being able to declare that


class ToolPolicy:
    """Everything that rules state about one tool. The first rule whose conditions hold decides."""

    def __init__(
        self, source: Source, tool: Tool, rules: list[Rule], min_effect: Effect | None
    ) -> None:
        """`rules` are the user's that select the tool.

        `min_effect` is what the tool claimed before a change that the user has not accepted.
        """
        self._rules, self._argument_defaults = rules, tool.defaults if rules else None
        self._conditional_effects: list[tuple[Rule, Effect]] = []
        reasons = []
        for rule, effect, reason in _list_effect_rules(source, tool, rules):
            if not rule.has_conditions:
                self._default = _DefaultEffect(effect, reason)
                break
            self._conditional_effects.append((rule, effect))
            reasons.append(reason)
        else:
            self._default = _derive_effect_from_hints(source, tool, min_effect)
        effects = [self._default.effect, *(effect for _, effect in self._conditional_effects)]
        self.max_effect: Effect = max(effects, key=EFFECT_RANKS.__getitem__)
        self.min_effect: Effect = min(effects, key=EFFECT_RANKS.__getitem__)
        self.is_effect_known = self._default.is_known
        self.effect_reason = ", then ".join(dict.fromkeys([*reasons, self._default.reason]))
        self.groups = _list_groups(source, tool)
        # Whether the relay adds a `confirm` argument, which it does unless the tool has one.
        self.uses_relay_confirm = (
            self.max_effect == "destructive" and not tool.has_confirm_parameter
        )

    def get_effect(self, arguments: Any) -> Effect:
        for rule, effect in self._conditional_effects:
            if matches_arguments(rule, arguments, self._argument_defaults):
                return effect
        return self._default.effect

    def find_rule(self, key: str, arguments: Any) -> Rule | None:
        """The user's rule that decides `key` for a call."""
        if not self._rules:
            return None
        return find_deciding_rule(self._rules, key, arguments, self._argument_defaults)

    def may_be_destructive(self, arguments: Any) -> bool:
        """Whether the call's effect is unknown because the tool's hints were dropped."""
        return self._default.has_dropped_hints and not self.find_rule("effect", arguments)

    def is_confirmation_on(self, arguments: Any, default: bool) -> bool:
        rule = self.find_rule("confirm", arguments)
        return bool(rule.confirm) if rule else default

    def may_need_confirm_argument(self, default: bool) -> bool:
        """Whether any call can get `confirm-required`."""
        if not self.uses_relay_confirm:
            return False
        is_on_by_default = default and self.get_default("confirm") is None
        return is_on_by_default or any(rule.confirm for rule in self._rules)

    def get_default(self, key: str) -> Any:
        """The value that the user's rules give for `key` when no condition holds, or None."""
        return getattr(find_default_rule(self._rules, key), key, None)


def _list_effect_rules(
    source: Source, tool: Tool, user_rules: list[Rule]
) -> list[tuple[Rule, Effect, str]]:
    """Each rule that sets an effect, in order of precedence, with a description of its origin."""
    rules = [(rule, "your rule in config.toml") for rule in user_rules]
    if profile := source.profile:
        reason = f"the {profile.title} profile"
        rules += [(rule, reason) for rule in profile.rules if _is_applicable(rule, source, tool)]
    return [(rule, rule.effect, reason) for rule, reason in rules if rule.effect]


def _is_applicable(rule: ProfileRule, source: Source, tool: Tool) -> bool:
    weakens_hint = tool.claimed_effect == "destructive" and rule.effect != "destructive"
    return (
        rule.source_kind in (None, source.kind)
        and matches_tool_name(rule, tool.name)
        and (rule.overrides_destructive_hint or not weakens_hint)
    )


def _derive_effect_from_hints(
    source: Source, tool: Tool, min_effect: Effect | None
) -> _DefaultEffect:
    if tool.claimed_effect:
        default = _DefaultEffect(tool.claimed_effect, "the tool's annotations")
    else:
        default = _DefaultEffect("write", "unknown, since it has no annotations", is_known=False)
    if min_effect and is_stronger(min_effect, default.effect):
        reason = "a stronger effect, kept until you accept its present definition"
        default = _DefaultEffect(min_effect, reason)
    if default.effect == "write" and (source.drops_hints or tool.has_dropped_hints):
        reason = "unknown, since WebMCP drops `destructiveHint`; it may be destructive"
        return _DefaultEffect("write", reason, is_known=False, has_dropped_hints=True)
    return default


def _list_groups(source: Source, tool: Tool) -> list[str]:
    groups = source.profile.groups if source.profile else {}
    return [
        name
        for name, group in groups.items()
        if any(fnmatchcase(tool.name, pattern) for pattern in group.tools)
    ]
