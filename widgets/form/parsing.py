"""Parses the text of a field, and arguments written as JSON."""

import json
import math
import re
from collections import Counter
from typing import Any

from msgspec import UNSET

from relay.protocol import limits
from relay.protocol.jsonrpc import InvalidMessageError, Json, encode, parse_message
from relay.util.errors import UserError
from widgets.form.variants import ValueVariant

_NUMBER = re.compile(r"[+-]?(\d{1,300})|[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_COMMON_MISTAKES = {
    ("//", "/*", "#"): "JSON allows no comments",
    ("```",): "Remove the Markdown fence",
    ("'", "“"): 'JSON needs straight double quotes (")',
}


class InvalidJsonError(UserError):
    def __init__(self, message: str, position: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.position = position  # zero-based line and column


def format_input(value: Any) -> str:
    """Return `value` as the user would type it in a field."""
    return value if isinstance(value, str) else encode(value).decode()


def parse_input(text: str, variants: list[ValueVariant]) -> tuple[Any, ValueVariant | None]:
    """Return the value of `text` and its variant. The variant is None if none matches."""
    variants_by_kind = {variant.kind: variant for variant in variants}
    choices = variants_by_kind["choice"].choices if "choice" in variants_by_kind else []
    if not text:
        return ("", variants_by_kind["text"]) if "text" in variants_by_kind else (UNSET, None)
    for value, _ in choices:
        if format_input(value) == text:
            return value, variants_by_kind["choice"]
    if "number" in variants_by_kind and (match := _NUMBER.fullmatch(text.strip())):
        number = int(text) if match[1] else float(text)
        if math.isfinite(number):
            return number, variants_by_kind["number"]
    if "text" in variants_by_kind:
        return text, variants_by_kind["text"]
    for value, title in choices:
        if any(
            name.casefold().startswith(text.casefold()) for name in (title, format_input(value))
        ):
            return value, variants_by_kind["choice"]
    if "null" in variants_by_kind and "null".startswith(text):
        return None, variants_by_kind["null"]
    return text, None


def parse_arguments(text: str) -> Json:
    """Return the object in `text`. Raises `InvalidJsonError` rather than lose or change data."""
    try:
        value = json.loads(
            text.strip("\ufeff").rstrip() or "{}",
            object_pairs_hook=_reject_duplicate_keys,
            parse_float=_parse_finite_float,
            parse_constant=_parse_finite_float,
        )
        parse_message(encode({"params": {"arguments": value}}))
    except json.JSONDecodeError as error:
        message = f"Line {error.lineno}, column {error.colno}: {_explain_syntax_error(error)}."
        raise InvalidJsonError(message, (error.lineno - 1, error.colno - 1)) from None
    except UnicodeEncodeError:
        raise InvalidJsonError(
            "A string contains an unpaired surrogate, which cannot be sent."
        ) from None
    except (RecursionError, InvalidMessageError):
        raise InvalidJsonError(
            f"The JSON is nested deeper than the limit of {limits.MAX_NESTING_DEPTH} levels."
        ) from None
    except ValueError:
        raise InvalidJsonError("A number has too many digits to be sent.") from None
    if not isinstance(value, dict):
        raise InvalidJsonError('The arguments must be an object, such as {"name": "value"}.')
    return value


def _explain_syntax_error(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    # From Python 3.13 on, the error's position is that of the comma.
    if (before.endswith(",") and after.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "JSON allows no comma after the last item"
    for prefixes, reason in _COMMON_MISTAKES.items():
        if after.startswith(prefixes):
            return reason
    return error.msg.removesuffix(" at").removesuffix(" starting")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    if len(value := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidJsonError(f"{json.dumps(name)} occurs twice. Remove one.")
    return value


def _parse_finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise InvalidJsonError(f"{text} is not a number that JSON can represent.")
    return number
