"""Masks values that appear to be secret, by their name or by their format.

The detection is heuristic and prefers false positives. Every pattern runs in linear time.
"""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.json import decode, encode

MASK = "[masked]"

_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase|code)s?|(^| )(pwd|pass|otp|jwt|sig|auth)|secrets?|credentials?|token"
    r"|(api|access|private|secret|signing|encryption|license|master|account|subscription) ?keys?"
    r"|(access|refresh|auth|api) ?tokens|authorization|bearer|cookies?|signature|session ?id"
    r"|(^| )cv[vc]|card ?number|mnemonic|(seed|recovery) ?phrase)"
    r"( (value|hash|header|string|base64|confirm|confirmation|\d+))?$"
)
# Pagination and progress tokens grant no access.
_NON_SECRET_NAME = re.compile(r"(page|next|continuation|progress|cancel|cancellation) token$")
# `stripeKey` may be a credential and `sortKey` is not, so the value decides.
_KEY_NAME = re.compile(r"(?<= )key$")
_IDENTIFIER_KEY_NAME = re.compile(
    r"(sort|primary|foreign|partition|row|cache|object|s ?3|storage|idempotency|public|group|node"
    r"|item|parent|issue|project|hot|shortcut|modifier) key$"
)
_PIN = re.compile(r"\d{4,12}")
_RANDOM_TEXT = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=-]{16,500}")
# In `{"selector": "#password", "value": "…"}` one field marks another as secret.
_LABEL_FIELDS = ("name", "key", "header", "variable", "property")
_CONTROL_FIELDS = ("selector", "locator", "element", "field", "label", "placeholder", "target",
                   "id", "type", "autocomplete")  # fmt: skip
_VALUE_FIELDS = ("value", "values", "text", "input", "keys")
_SECRET_CONTROL = re.compile(
    r"pass ?(word|wd|phrase|code)|\b(pwd|pin|otp|cv[vc]|secret|api ?key|token|card ?number)\b"
    r"|(one time|verification|security) code"
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Za-z])(?=\d+$)|[^A-Za-z0-9]+")

# Prefilter keywords, and a pattern whose group `secret` is masked. The text may be truncated at any
# position.
_SECRET_PATTERNS = [
    (keywords, re.compile(pattern))
    for keywords, pattern in [
        (["private key"], r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----(?P<secret>"
                          r"(?s:.)*?)(?=-----END|\Z)"),
        (["bearer"], r"(?i:\bbearer) +(?P<secret>(?![a-z]{1,15}\b)[\w.~+/=-]{6,})"),
        (["://"], r"://[^\s/:@\"]{0,200}:(?P<secret>[^\s/\"]{1,500})@"),
        (["eyj"], r"(?<![\w+/-])(?P<secret>eyJ[\w-]{8,}+(\.[\w.-]*|(?=…)))"),
        (["sk-", "k_live", "k_test"], r"(?<![\w+/-])(?P<secret>(sk-|[sr]k_(live|test)_)"
                                      r"([\w-]{16,}|[\w-]+(?=…)))"),
        (["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "npm_", "hf_"],
         r"(?<![\w+/-])(?P<secret>(gh[pousr]_|github_pat_|glpat-|xox[a-z]-)[\w-]{4,}"
         r"|(npm|hf)_[A-Za-z0-9]{30,})"),
        (["tabrelay"], r"tabrelay(_|-code=)(?P<secret>[0-9a-f]{24,}|[0-9a-f]+(?=…))"),
        (["key="], r"(?i:[?&]key)=(?P<secret>(?!\[masked])[^\s\"'&#\\]+)"),
        (["akia", "asia", "aiza"], r"(?<![\w+/-])(?P<secret>A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35})\b"),
    ]
]  # fmt: skip
# `name=value`, `name: value`, `"name": "value"` (its quotes perhaps escaped), or `--name value`.
_ASSIGNED_NAME = re.compile(
    r"""(?<![\w.-])(?:([\w.-]{1,80}+)\\*+["']?[ \t]*+[=:]|(--[\w-]{1,80}+) )[ \t]*"""
)
_NAME_KEYWORDS = ("pass", "pwd", "otp", "jwt", "sig", "auth", "secret", "credential", "token",
                  "key", "bearer", "cookie", "session", "cvv", "cvc", "card", "mnemonic",
                  "phrase")  # fmt: skip
_ASSIGNED_VALUE = re.compile(
    r"""(?P<quote>\\*+["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)"""
    r"|(?P<nested>[\[{].*)"
    r"""|(?P<bare>(?:(?i:bearer|basic|token) +)?[^\s"'&,;}\\]+)"""
)
_HEADER_VALUE = re.compile(r"""(?P<bare>[^\s"'\\\[{][^\r\n"'\\]*)""")
_NON_SECRET_VALUES = ("", "true", "false", "null", MASK)
# A `\u` escape sequence could encode any of the keywords.
_ALL_KEYWORDS = [
    keyword.encode()
    for keyword in (
        *_NAME_KEYWORDS,
        "pin",
        "code",
        "\\u",
        *(keyword for keywords, _ in _SECRET_PATTERNS for keyword in keywords),
    )
]
# Longer text that consists only of base64 is skipped, because searching it is slow.
_LONG_TEXT_LENGTH = 4096
_DATA_URL_PREFIX = re.compile(r"data:[\w/+.-]{1,100};base64,")


class Masker:
    """Collects in `secrets` each value that it masks."""

    def __init__(self, secret_names: Container[str] = ()) -> None:
        """`secret_names` are properties that a schema declares as secret."""
        self.secrets: set[str] = set()
        self._secret_names = secret_names

    def mask_value(self, value: Any, label: str = "") -> Any:
        """Return a copy of decoded JSON with `MASK` in place of each secret.

        `label` describes `value` itself: for example, the tool name for a call's arguments.
        """
        if isinstance(value, str):
            return self.mask_text(value)
        if isinstance(value, list):
            return [
                self._mask_all_values(child)
                if index and _is_secret_label(value, index - 1)
                else self.mask_value(child)
                for index, child in enumerate(value)
            ]
        if not isinstance(value, dict):
            return value
        masked = {}
        for name, child in value.items():
            if (
                name in self._secret_names
                or _is_secret_field(name, child)
                or (name in _VALUE_FIELDS and _is_labelled_secret(value, child, label))
            ):
                masked[name] = self._mask_all_values(child)
            elif name == "data" and value.get("type") in ("image", "audio"):
                masked[name] = child
            elif name == "arguments":
                masked[name] = self.mask_value(
                    child, str(value.get("tool") or value.get("name") or "")
                )
            else:
                masked[name] = self.mask_value(child)
        return masked

    def mask_text(self, text: str) -> str:
        """Mask the secrets in prose, a URL or JSON text, any of which may be truncated."""
        if len(text) < 5 or (len(text) > _LONG_TEXT_LENGTH and _is_base64(text)):
            return text
        if text.lstrip()[:1] in ("{", "["):
            try:
                decoded = decode(text)
                masked = self.mask_value(decoded)
            except (msgspec.DecodeError, RecursionError, UnicodeError):
                pass
            else:
                return text if masked == decoded else encode(masked).decode()
        # The keyword prefilter avoids running any pattern on most text.
        lowercase_text = text.lower()
        for keywords, pattern in _SECRET_PATTERNS:
            if any(keyword in lowercase_text for keyword in keywords):
                text = pattern.sub(self._mask_match, text)
        return (
            self._mask_assignments(text)
            if any(keyword in lowercase_text for keyword in _NAME_KEYWORDS)
            else text
        )

    def _mask_all_values(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._mask_all_values(child) for name, child in value.items()}
        if isinstance(value, list):
            return [self._mask_all_values(child) for child in value]
        if value is None or value == "" or isinstance(value, bool):
            return value
        if isinstance(value, str | int):
            self.secrets.add(str(value))
        return MASK

    def _mask_match(self, match: re.Match[str]) -> str:
        start, end = (position - match.start() for position in match.span("secret"))
        self.secrets.add(match["secret"])
        return match[0][:start] + MASK + match[0][end:]

    def _mask_assignments(self, text: str) -> str:
        chunks, copied_end, position = [], 0, 0
        while name_match := _ASSIGNED_NAME.search(text, position):
            position, name = name_match.end(), name_match[1] or name_match[2]
            if not (is_secret_name(name) or _is_key_name(name)) or text.startswith(MASK, position):
                continue
            is_header = name.lower().endswith(("cookie", "authorization")) and ":" in name_match[0]
            # Only a short value can make a `_KEY_NAME` secret, so the search for one is bounded.
            end = len(text) if is_secret_name(name) else position + 600
            value_match = (
                is_header and _HEADER_VALUE.match(text, position)
            ) or _ASSIGNED_VALUE.match(text, position, end)
            if (
                not (value_match and (group := value_match.lastgroup))
                or value_match[group] in _NON_SECRET_VALUES
            ):
                continue
            if _is_secret_field(name, value_match[group]):
                self.secrets.add(value_match[group])
                chunks += [text[copied_end : value_match.start(group)], MASK]
                copied_end = position = value_match.end(group)
        return "".join([*chunks, text[copied_end:]])


def mask_secrets(value: Any) -> Any:
    return Masker().mask_value(value)


def mask_text(text: str) -> str:
    return Masker().mask_text(text)


def contains_mask(value: Any) -> bool:
    return MASK.encode() in encode(value)


def may_contain_secret(value: Any) -> bool:
    """A fast prefilter: False only if masking would not change `value`."""
    text = encode(value).lower()
    return any(keyword in text for keyword in _ALL_KEYWORDS)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    normalized_name = _normalize_name(name[-80:])
    is_variable = name.isupper() and _is_key_name(name)
    return is_variable or bool(
        _SECRET_NAME.search(normalized_name) and not _NON_SECRET_NAME.search(normalized_name)
    )


@lru_cache(maxsize=4096)
def _is_key_name(name: str) -> bool:
    normalized_name = _normalize_name(name[-80:])
    return bool(_KEY_NAME.search(normalized_name)) and not _IDENTIFIER_KEY_NAME.search(
        normalized_name
    )


def _normalize_name(name: str) -> str:
    return _WORD_BOUNDARY.sub(" ", name).strip().lower()


def _is_secret_field(name: str, value: Any) -> bool:
    if name.lower() == "pin":
        # A `pin` that is not numeric is usually a map marker.
        return isinstance(value, str | int) and bool(_PIN.fullmatch(str(value)))
    return is_secret_name(name) or (
        isinstance(value, str) and _is_key_name(name) and bool(_RANDOM_TEXT.fullmatch(value))
    )


def _is_labelled_secret(fields: dict[str, Any], value: Any, label: str) -> bool:
    """Whether `label` or another of `fields` names a secret variable or form control."""
    for name in (*_LABEL_FIELDS, *_CONTROL_FIELDS):
        if isinstance(text := fields.get(name), str) and text is not value:
            is_control = name in _CONTROL_FIELDS or "target" in fields or "ref" in fields
            if _is_secret_field(text, value) or (is_control and _is_secret_control(text)):
                return True
    return _is_secret_control(label) or "cookie" in label.lower()


def _is_secret_control(text: str) -> bool:
    return _SECRET_CONTROL.search(_normalize_name(text[:300])) is not None


def _is_base64(text: str) -> bool:
    """Whether `text` lacks every separator that a pattern needs. Each search is one `memchr`."""
    start = prefix.end() if (prefix := _DATA_URL_PREFIX.match(text)) else 0
    return all(text.find(separator, start, -2) < 0 for separator in ' \t\n:=_-."')


def _is_secret_label(items: list[Any], index: int) -> bool:
    """Whether `items[index]` is a flag or header name that marks the next item as secret."""
    name = items[index]
    return (
        isinstance(name, str)
        and (name.startswith("--") or len(items) == 2)
        and " " not in name
        and is_secret_name(name)
    )
