"""Selects the user's rules for a tool, prompt or resource, and caches the result for tools."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from relay.config.settings import Rule, RuleWarning, ValidationMode
from relay.core.model.call import LIST_KIND_BY_METHOD, Call
from relay.core.model.effects import is_stronger
from relay.core.model.hub_state import HubConfig
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.core.policy.baselines import ToolBaselines
from relay.core.policy.matching import (
    RuleTarget,
    create_named_target,
    create_resource_target,
    find_deciding_rule,
)
from relay.core.policy.rule_checks import find_rule_warnings
from relay.core.policy.tool_policy import ToolPolicy
from relay.core.registry.source_names import matches_source
from relay.core.registry.sources import SourceRegistry
from relay.protocol.rooms import Scope


class CallRules(Struct, gc=False):
    tool_policy: ToolPolicy | None  # None for a resource or a prompt
    decision_rule: Rule | None  # the user's rule that gives the call's `decision`


class RuleSet:
    def __init__(
        self, config: HubConfig, sources: SourceRegistry, baselines: ToolBaselines
    ) -> None:
        self._config, self._sources, self._baselines = config, sources, baselines
        self._tool_policies: WeakKeyDictionary[Tool, ToolPolicy] = WeakKeyDictionary()
        self._warnings: list[RuleWarning] | None = None

    def get_tool_policy(self, source: Source, tool: Tool) -> ToolPolicy:
        if (tool_policy := self._tool_policies.get(tool)) is None:
            rules = [] if source.is_builtin else self.select_rules(source, "tools", tool.name)
            tool_policy = self._tool_policies[tool] = self._create_tool_policy(source, tool, rules)
        return tool_policy

    def get_call_rules(self, call: Call, source: Source) -> CallRules:
        if call.tool:
            tool_policy = self.get_tool_policy(source, call.tool)
            return CallRules(tool_policy, tool_policy.find_rule("decision", call.arguments))
        rules = self.select_rules(source, LIST_KIND_BY_METHOD[call.method], call.original_name)
        return CallRules(None, find_deciding_rule(rules, "decision", call.arguments))

    def select_rules(self, source: Source, kind: str, original_name: str) -> list[Rule]:
        """Of a rule that matches only as a restriction, only its restrictive keys are returned."""
        if not self._config.settings.rules:
            return []
        target, selected = self.create_target(source, kind, original_name), []
        for rule in self._config.settings.rules:
            if target.is_selected_by(rule):
                selected.append(rule)
            elif not rule.is_restrictive and target.is_selected_by(rule, is_restrictive=True):
                selected += self._extract_restrictions(rule, target)
        return selected

    def create_target(self, source: Source, kind: str, original_name: str) -> RuleTarget:
        if kind in ("tools", "prompts"):
            published_names = self._sources.list_published_names(source, kind, original_name)
            return create_named_target(source, kind, original_name, published_names)
        return create_resource_target(source, original_name)

    def get_validation_mode(self, source: Source) -> ValidationMode:
        for pattern, options in self._config.settings.sources.items():
            if options.validation and not source.is_builtin and matches_source(pattern, source):
                return options.validation
        return (source.profile and source.profile.validation) or source.default_validation

    def get_warnings(self) -> list[RuleWarning]:
        """A warning for each rule or source setting that applies to nothing."""
        if self._warnings is None:
            for room in self._sources.list_rooms():
                self._sources.get_catalog(Scope(room))  # assigns the published names
            sources = [s for s in self._sources.by_id.values() if s.state != "unapproved"]
            self._warnings = find_rule_warnings(self._config.settings, sources, self.create_target)
        return self._warnings

    def record_baselines(self, source: Source) -> None:
        if self._baselines.record_tools(source):
            self.invalidate_tool_policies(self._sources.list_by_app(source.app))

    def invalidate_warnings(self) -> None:
        self._warnings = None

    def invalidate_tool_policies(self, sources: Iterable[Source]) -> None:
        for source in sources:
            for tool in source.tools.values():
                self._tool_policies.pop(tool, None)

    def _create_tool_policy(self, source: Source, tool: Tool, rules: list[Rule]) -> ToolPolicy:
        return ToolPolicy(source, tool, rules, self._baselines.get_min_effect(source, tool))

    def _extract_restrictions(self, rule: Rule, target: RuleTarget) -> list[Rule]:
        tool = target.source.get_tool(target.original_name)
        default_effect = self._create_tool_policy(target.source, tool, []).max_effect
        restrictions = {
            "effect": None if is_stronger(default_effect, rule.effect or "read") else rule.effect,
            "decision": None if rule.decision == "allow" else rule.decision,
            "confirm": rule.confirm or None,
        }
        return [replace(rule, **restrictions)] if any(restrictions.values()) else []
