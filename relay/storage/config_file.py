"""Reads config.toml. Each error message names the key and its line."""

import re
import tomllib
from typing import Any, get_args

import msgspec

from relay.config.clients import validate_overrides
from relay.config.settings import ConfirmBy, Decision, Effect, PolicyMode, Settings, ValidationMode
from relay.storage.json_files import read_text
from relay.util.errors import UserError
from relay.util.paths import get_home_path

CONFIG_FILE = "config.toml"
_CHOICES_BY_KEY = {
    "effect": get_args(Effect),
    "decision": get_args(Decision),
    "mode": get_args(PolicyMode),
    "confirm_by": get_args(ConfirmBy),
    "validation": get_args(ValidationMode),
}


def load_settings() -> Settings:
    return parse_settings(read_config())


def read_config() -> str:
    path = get_home_path(CONFIG_FILE)
    try:
        return read_text(path) or ""
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def parse_settings(text: str) -> Settings:
    path = get_home_path(CONFIG_FILE)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        match = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(match[1]) - 1] if match else text.rstrip().rpartition("\n")[2]
        raise UserError(f"{path} is not valid TOML: {error}: {line.strip()[:80]}") from None
    except RecursionError:
        raise UserError(f"{path} is not valid TOML: its values are nested too deeply.") from None
    try:
        return _convert_settings(table)
    except ValueError as error:
        reason, key_path = _parse_validation_error(error, table)
    key = "".join(
        f"[{segment + 1}]" if isinstance(segment, int) else f".{segment}" for segment in key_path
    ).lstrip(".")
    raise UserError(f"{path}, line {_find_key_line(text, key_path)}, `{key}`: {reason}.")


def _convert_settings(table: dict[str, Any]) -> Settings:
    settings = msgspec.convert(table, Settings)
    validate_overrides(settings.clients)
    return settings


def _parse_validation_error(error: ValueError, table: dict[str, Any]) -> tuple[str, list[Any]]:
    """Return the reason for `error`, and the path of the invalid key in `table`."""
    reason, _, location = str(error).partition(" - at `$")
    matches = re.findall(r"\.(\w[^.[`]*)|\[(\d+)]|\[\.\.\.]", location)
    key_path: list[Any] = [name or (int(index) if index else ...) for name, index in matches]
    if ... in key_path:
        # msgspec does not report which entry of a table is invalid.
        entries = table[key_path[0]].items()
        key_path[1] = next(
            name for name, entry in entries if _is_invalid({key_path[0]: {name: entry}})
        )
    if unknown_match := re.search(r"unknown field `(.*)`", reason):
        return "Unknown key", [*key_path, unknown_match[1]]
    if "Invalid enum value" in reason and (choices := _CHOICES_BY_KEY.get(key_path[-1])):
        reason += f". It should be one of {', '.join(choices)}"
    return reason, [segment for segment in key_path if segment is not ...]


def _is_invalid(table: dict[str, Any]) -> bool:
    try:
        _convert_settings(table)
    except ValueError:
        return True
    return False


def _find_key_line(text: str, key_path: list[Any]) -> int:
    """Return the number of the line that defines `key_path`.

    tomllib reports no positions, so this parses successively longer prefixes of `text`.
    """
    lines, statement_line = text.split("\n"), 1
    for end in range(1, len(lines) + 1):
        try:
            value: Any = tomllib.loads("\n".join(lines[:end]))
        except tomllib.TOMLDecodeError:
            continue
        try:
            for segment in key_path:
                value = value[segment]
        except (LookupError, TypeError):
            statement_line = end + 1
        else:
            return statement_line
    return 1
