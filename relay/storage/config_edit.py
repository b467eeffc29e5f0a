"""Changes config.toml for the dashboard and the command line, and keeps the user's comments."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace

from relay.config.settings import RULE_KEYS, Rule
from relay.core.policy.matching import RuleTarget, find_deciding_rule, find_default_rule, to_list
from relay.core.policy.rule_request import RuleRequest
from relay.protocol.jsonrpc import Json
from relay.storage.config_file import CONFIG_FILE, parse_settings, read_config
from relay.storage.json_files import lock_file, save_file
from relay.util.errors import UserError
from relay.util.paths import get_home_path

_VALUES_BY_REQUIREMENT = {"approval": ("decision", "allow"), "confirmation": ("confirm", False)}


def set_config_value(section: str, key: str, value: Any) -> None:
    with _edit_document() as document:
        document.setdefault(section, tomlkit.table())[key] = value


def set_rule(target: RuleTarget, changes: dict[str, Any]) -> None:
    """Set keys of the rule for exactly this tool. The value None removes a key."""
    with _edit_document() as document:
        rules = document.setdefault("rules", tomlkit.aot())
        for key, value in changes.items():
            if value is None:
                _remove_key(rules, _create_selector(target), key)
                continue
            selected = _select_rules(rules, target)
            anchor = find_default_rule(selected, key)
            if value == "deny":
                # Before every other decision, since it is to apply to all arguments.
                anchor = next((rule for rule in selected if rule.decision), None)
            _set_before(rules, target, anchor, key, value, {})


def add_approval_rules(request: RuleRequest) -> None:
    """Add the rules for an approval that applies always.

    The new rule has the conditions of the rule that held the call, and goes directly before it. So
    it applies only to calls that would have been held, never to one that was denied.
    """
    target = request.target
    with _edit_document() as document:
        rules = document.setdefault("rules", tomlkit.aot())
        for requirement in sorted(request.requirements):
            key, value = _VALUES_BY_REQUIREMENT[requirement]
            anchor = find_deciding_rule(_select_rules(rules, target), key, request.arguments)
            if anchor and key == "decision" and anchor.decision == "deny":
                raise UserError("A rule in config.toml now denies this call. Nothing was changed.")
            _set_before(rules, target, anchor, key, value, _get_conditions(anchor))


def _set_before(
    rules: Any, target: RuleTarget, anchor: Rule | None, key: str, value: Any, conditions: Json
) -> None:
    """Make `value` take precedence over `anchor`, or come last if there is none."""
    selector = _create_selector(target) | conditions
    parsed_rules = _parse_rules(rules)
    index = parsed_rules.index(anchor) if anchor else len(rules)
    if key == "decision" and value != "deny":
        # The anchor shadowed these rules. After a weaker rule, they would deny nothing.
        for later_rule in parsed_rules[index + 1 :]:
            if (
                later_rule.decision == "deny"
                and later_rule.has_conditions
                and target.is_selected_by(later_rule)
            ):
                shared_conditions = _intersect_conditions(later_rule, conditions)
                denial = _create_selector(target) | shared_conditions | {"decision": "deny"}
                if shared_conditions and denial not in [rule.unwrap() for rule in rules[:index]]:
                    _insert_rule(rules, index, denial)
                    index += 1
    if anchor and _get_selector(rules[index]) == selector:
        rules[index][key] = value
    elif extendable_rule := _find_extendable_rule(rules[:index], selector, key):
        extendable_rule[key] = value
    else:
        _insert_rule(rules, index, selector | {key: value})


def _intersect_conditions(rule: Rule, conditions: Json) -> Json:
    """The conditions under which both hold. Empty if they never do."""
    when = dict(rule.when)
    for name, expected in conditions.get("when", {}).items():
        values = to_list(expected)
        when[name] = [value for value in to_list(when.get(name, values)) if value in values]
    without = [*dict.fromkeys([*rule.without, *conditions.get("without", ())])]
    if [] in when.values() or when.keys() & without:
        return {}
    return _get_conditions(replace(rule, when=when, without=without))


def _find_extendable_rule(rules: list[Any], selector: Json, key: str) -> Any:
    """The rule for `selector` that can take `key` without overtaking another rule for `key`."""
    last_rules = takewhile(lambda rule: key not in rule, reversed(rules))
    return next((rule for rule in last_rules if _get_selector(rule) == selector), None)


def _remove_key(rules: Any, selector: Json, key: str) -> None:
    for index in reversed(range(len(rules))):
        if _get_selector(rules[index]) == selector:
            rules[index].pop(key, None)
            if rules[index].keys().isdisjoint(RULE_KEYS):
                del rules[index]


def _insert_rule(rules: Any, index: int, fields: Json) -> None:
    table = tomlkit.table() if isinstance(rules, tomlkit.items.AoT) else tomlkit.inline_table()
    for key, value in fields.items():
        if isinstance(value, dict):
            table[key] = tomlkit.inline_table()
            table[key].update(value)
        else:
            table[key] = value
    is_last_table = isinstance(rules, tomlkit.items.AoT) and 0 < index == len(rules)
    if is_last_table and not rules[-1].as_string().endswith("\n\n"):
        rules[-1].add(tomlkit.nl())
    rules.insert(index, table)


def _parse_rules(rules: Any) -> list[Rule]:
    return [msgspec.convert(rule.unwrap(), Rule) for rule in rules]


def _select_rules(rules: Any, target: RuleTarget) -> list[Rule]:
    return list(filter(target.is_selected_by, _parse_rules(rules)))


def _create_selector(target: RuleTarget) -> Json:
    return {"source": target.source.app, "tool": glob.escape(target.original_name)}


def _get_selector(rule: Any) -> Json:
    return {key: value for key, value in rule.unwrap().items() if key not in RULE_KEYS}


def _get_conditions(rule: Rule | None) -> Json:
    conditions = {"when": rule.when, "without": rule.without} if rule else {}
    return {key: value for key, value in conditions.items() if value}


@contextmanager
def _edit_document() -> Iterator[Any]:
    path = get_home_path(CONFIG_FILE)
    with lock_file(path):
        text = read_config()
        try:
            parse_settings(text)
        except UserError as error:
            raise UserError(f"Nothing was changed. Fix this first: {error}") from None
        document = tomlkit.parse(text)
        yield document
        text = tomlkit.dumps(document)
        parse_settings(text)
        save_file(path, text.encode())
