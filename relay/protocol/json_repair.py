"""Recovery from malformed JSON: repairs the text, or extracts a message's id and method."""

import math
import re

from relay.protocol.lines import RETAINED_END_BYTES

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_LARGE_NUMBER = rb"(?<![\d.])(?:\d++(?:\.\d++)?[eE]\+?\d{3,}|\d{309,}+(?![.eE]))"
_STRING_OR_NUMBER = re.compile(_STRING + rb"|(-?(?:Infinity|NaN|%b))" % _LARGE_NUMBER)
_STRING_OR_BRACKET = re.compile(_STRING + rb"|[][{}]")
# Escaped backslashes and surrogate pairs are matched too, so that group 1 matches only an unpaired
# surrogate and never the text `\\ud800`.
_UNICODE_ESCAPE = re.compile(
    rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    rb"|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
_SCALAR_VALUE = rb'\s*:\s*(-?\d{1,19}|"[^"\\\x00-\x1f]{0,200}")\s*'
_COMPLETE_VALUE = re.compile(_SCALAR_VALUE + rb"[,}]")
_MEMBER = re.compile(rb'"(\w+)"' + _SCALAR_VALUE)
_TRAILING_MEMBERS = re.compile(rb"(?:,\s*" + _MEMBER.pattern + rb")++}\s*$")


def replace_invalid_unicode(data: bytes) -> bytes:
    """Replace unpaired surrogates and invalid UTF-8 in JSON text with U+FFFD."""
    data = data.decode("utf-8-sig", "replace").encode()
    return _UNICODE_ESCAPE.sub(lambda match: b"\\ufffd" if match[1] else match[0], data)


def quote_non_finite_numbers(data: bytes) -> bytes:
    """Turn `NaN`, `Infinity` and `1e999`, which Python's encoder writes, into strings."""

    def quote_number(match: re.Match[bytes]) -> bytes:
        return b'"%b"' % match[1] if match[1] and not math.isfinite(float(match[1])) else match[0]

    return _STRING_OR_NUMBER.sub(quote_number, data)


def truncate_nesting(data: bytes, max_depth: int) -> bytes:
    """Replace each array or object that is deeper than `max_depth` with an empty object."""
    chunks, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in b"[{":
            depth += 1
            if depth == max_depth + 1:
                chunks.append(data[start : token.start()])
        elif token[0] in b"]}":
            if depth == max_depth + 1:
                start = token.end()
            depth -= 1
    return b"{}".join([*chunks, data[start:]])


def recover_id_and_method(data: bytes) -> tuple[int | str | None, str | None]:
    """Extract the top-level `id` and `method` from the start and end of an invalid message."""
    trailing = _TRAILING_MEMBERS.search(data[-RETAINED_END_BYTES:])
    members: dict[bytes, bytes] = dict(_MEMBER.findall(trailing[0])) if trailing else {}
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(data, 0, RETAINED_END_BYTES):
        depth += (token[0] in b"[{") - (token[0] in b"]}")
        if depth == 1 and (value := _COMPLETE_VALUE.match(data, token.end())):
            members[token[0][1:-1]] = value[1]
    id_json = members.get(b"id", b"").decode(errors="replace")
    method = members.get(b"method", b"").decode(errors="replace")[1:-1] or None
    if not id_json:
        return None, method
    return id_json[1:-1] if id_json.startswith('"') else int(id_json), method
