"""Finds the rules and source settings in config.toml that apply to nothing."""

from collections.abc import Callable, Iterator

from relay.config.settings import RULE_KEYS, Rule, RuleWarning, Settings
from relay.core.model.source import Source
from relay.core.policy.matching import RuleTarget, to_list
from relay.core.registry.source_names import matches_source
from relay.protocol.constants import LIST_KINDS
from relay.util.similarity import find_similar_names
from relay.util.text import truncate_text

_SUGGESTION_SIMILARITY = 0.7


def find_rule_warnings(
    settings: Settings,
    sources: list[Source],
    create_target: Callable[[Source, str, str], RuleTarget],
) -> list[RuleWarning]:
    targets = [
        create_target(source, kind, name)
        for source in (sources if settings.rules else ())
        for kind in LIST_KINDS
        for name in source.get_list(kind)
    ]
    warnings = []
    selections: list[tuple[Rule, set[RuleTarget]]] = []
    for number, rule in enumerate(settings.rules, 1):
        selected = {target for target in targets if target.is_selected_by(rule)}
        cause = _find_unmatched_part(rule, sources, targets, selected)
        if cause := cause or _find_shadowing_rule(rule, selected, selections):
            message = f"Rule {number} in config.toml {cause}"
            warnings.append(RuleWarning(message, rule.is_restrictive and bool(targets)))
        selections.append((rule, selected))
    return warnings + list(_find_setting_warnings(settings, sources))


def _find_unmatched_part(
    rule: Rule, sources: list[Source], targets: list[RuleTarget], selected: set[RuleTarget]
) -> str | None:
    is_restrictive = rule.is_restrictive
    named_sources = {
        s for s in sources if matches_source(rule.source, s, is_restrictive=is_restrictive)
    }
    if rule.source and not named_sources:
        return f"matches nothing: {_describe_unknown_source(rule.source, sources)}"
    # Their lists are not known, or not complete.
    if any(s.has_unlisted_tools or (s.state != "ready" and not s.tools) for s in named_sources):
        return None
    for pattern in to_list(rule.tool):
        is_matched = any(target.is_named_by(pattern, is_restrictive) for target in selected)
        if not (is_matched or _may_fill_template(pattern, named_sources)):
            names = [target.original_name for target in targets if target.source in named_sources]
            return (
                f'matches nothing for `tool = "{truncate_text(pattern, 80)}"`: no known tool,'
                f" prompt or resource has that name.{_suggest_name(pattern, names)}"
            )
    return _find_unmatched_condition(rule, selected)


def _find_unmatched_condition(rule: Rule, selected: set[RuleTarget]) -> str | None:
    tools = [target.source.tools.get(target.original_name) for target in selected]
    # A tool that declares no argument may take any.
    if not all(tool and tool.properties for tool in tools):
        return None
    for key in (*rule.when, *rule.without):
        schemas = [tool.properties[key] for tool in tools if tool and key in tool.properties]
        if not schemas:
            declared = [name for tool in tools if tool for name in tool.properties]
            suggestion = _suggest_name(key, declared)
            return (
                f"names the argument `{truncate_text(key, 80)}`, which its tools lack.{suggestion}"
            )
        enums = [schema.get("enum") if isinstance(schema, dict) else None for schema in schemas]
        if all(isinstance(enum, list) for enum in enums):
            choices = [choice for enum in enums for choice in enum or ()]
            for value in to_list(rule.when.get(key, [])):
                if value not in choices:
                    suggestion = _suggest_name(str(value), list(map(str, choices)))
                    condition = truncate_text(f"{key} = {value!r}", 80)
                    return f"matches nothing for `{condition}`: no tool accepts it.{suggestion}"
    return None


def _find_shadowing_rule(
    rule: Rule, selected: set[RuleTarget], earlier_rules: list[tuple[Rule, set[RuleTarget]]]
) -> str | None:
    for key in RULE_KEYS:
        remaining = set(selected) if getattr(rule, key) is not None else set()
        for number, (other, other_targets) in enumerate(earlier_rules, 1):
            differs = getattr(other, key) not in (None, getattr(rule, key))
            # "Always" puts a rule for one tool of one source before the rule that held the call.
            is_exception = other.source and len(other_targets) == 1 and rule.decision != "deny"
            if remaining and differs and _implies(rule, other) and not is_exception:
                remaining -= other_targets
                if not remaining:
                    return (
                        f"never applies: rule {number} comes first and sets `{key}` for the same"
                        " calls. Change their order, or remove one."
                    )
    return None


def _implies(rule: Rule, other: Rule) -> bool:
    """Whether every call that meets the conditions of `rule` meets those of `other`."""
    return {*other.without} <= {*rule.without} and all(
        name in rule.when and {*to_list(rule.when[name])} <= {*to_list(expected)}
        for name, expected in other.when.items()
    )


def _may_fill_template(pattern: str, sources: set[Source]) -> bool:
    prefix = pattern.casefold().partition("*")[0]
    return ":" in prefix and any(
        prefix.startswith(template_prefix := template.casefold().partition("{")[0])
        or template_prefix.startswith(prefix)
        for source in sources
        for template in source.get_list("resourceTemplates")
    )


def _find_setting_warnings(settings: Settings, sources: list[Source]) -> Iterator[RuleWarning]:
    for pattern, options in settings.sources.items():
        if not options.start_off:
            continue
        named_sources = [s for s in sources if matches_source(pattern, s, is_restrictive=True)]
        subject = f'`start_off` under [sources."{truncate_text(pattern, 80)}"] in config.toml'
        if not named_sources:
            cause = _describe_unknown_source(pattern, sources)
            yield RuleWarning(f"{subject} matches nothing: {cause}", bool(sources))
        elif isinstance(options.start_off, list) and all(s.tools for s in named_sources):
            groups = [group for s in named_sources if s.profile for group in s.profile.groups]
            for group in options.start_off:
                if group and group not in groups:
                    suggestion = _suggest_name(group, groups)
                    cause = f"no group is named `{truncate_text(group, 80)}`.{suggestion}"
                    yield RuleWarning(f"{subject} matches nothing: {cause}", True)


def _describe_unknown_source(pattern: str, sources: list[Source]) -> str:
    suggestion = _suggest_name(pattern, [source.app for source in sources])
    return f"no source named `{truncate_text(pattern, 80)}` has connected on this port.{suggestion}"


def _suggest_name(name: str, candidates: list[str]) -> str:
    similar = find_similar_names(name, candidates, 1, _SUGGESTION_SIMILARITY)
    return f" The nearest is `{truncate_text(similar[0], 80)}`." if similar else ""
