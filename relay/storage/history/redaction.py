"""Removes secret arguments from a call, and from every response that repeats them."""

import json
import re
from collections.abc import Collection, Container
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from relay.protocol import raw_json
from relay.protocol.json_repair import replace_invalid_unicode
from relay.protocol.jsonrpc import decode_losslessly, encode
from relay.util.secrets import MASK, Masker

MAX_RECENT_SECRETS = 64
# A shorter value would match unrelated text.
_MIN_LENGTH = 4
_MIN_PREFIX_LENGTH = 8
_MAX_LENGTH = 8192
# Only secrets that match are also removed from later calls; a dictionary word does not match.
_DISTINCTIVE = re.compile(r"(?=.*[^\W\d_])(?=.*[^A-Za-z\s]).{6,}", re.DOTALL)
# JSON and URL encoding leave these characters as they are.
_UNESCAPED_RUN = re.compile(r"[A-Za-z0-9]+")
_STRUCTURAL_FIELDS = ("type", "mimeType", "blob")


class Redactor:
    """Retains recent secrets, because a page may include a typed password in any later result.

    It is thread-safe. Its methods return their argument itself if they change nothing.
    """

    def __init__(self) -> None:
        self.recent_secrets: tuple[str, ...] = ()

    def mask_arguments(
        self, tool: str, arguments: Any, secret_names: Container[str] = ()
    ) -> tuple[Any, set[str]]:
        """The masked arguments, and the secrets to pass to `remove_secrets` for this call."""
        masker = Masker(secret_names)
        decoded = raw_json.decode_arguments(arguments) if isinstance(arguments, dict) else arguments
        masked = masker.mask_value(decoded, tool)
        secrets = {
            secret
            for secret in masker.secrets
            if _MIN_LENGTH <= len(secret) <= _MAX_LENGTH and secret != MASK
        }
        if distinctive := [secret for secret in secrets if _DISTINCTIVE.fullmatch(secret)]:
            recent = dict.fromkeys((*distinctive, *self.recent_secrets))
            self.recent_secrets = tuple(recent)[:MAX_RECENT_SECRETS]
        return self.remove_secrets(arguments if masked == decoded else masked, secrets), secrets

    def may_contain_recent_secret(self, value: Any) -> bool:
        if not self.recent_secrets:
            return False
        data = encode(value)
        return any(_get_search_key(secret) in data for secret in self.recent_secrets)

    def remove_secrets(self, value: Any, secrets: Collection[str] = ()) -> Any:
        """`value` is JSON, perhaps with `Raw` parts."""
        if not value or not (secrets or self.recent_secrets):
            return value
        data = encode(value)
        candidates = [
            secret for secret in {*secrets, *self.recent_secrets} if _get_search_key(secret) in data
        ]
        if not candidates:
            return value
        encodings = {encoding for secret in candidates for encoding in _list_encodings(secret)}
        decoded = decode_losslessly(replace_invalid_unicode(data))
        replaced = _replace_strings(decoded, sorted(encodings, key=len, reverse=True))
        return value if replaced == decoded else replaced


@lru_cache(4 * MAX_RECENT_SECRETS)
def _get_search_key(secret: str) -> bytes:
    """Return a substring of every encoding of `secret`, including truncated ones."""
    return max(_UNESCAPED_RUN.findall(secret[:_MIN_PREFIX_LENGTH]), key=len, default="").encode()


def _list_encodings(secret: str) -> list[str]:
    """Return `secret` verbatim, and escaped for JSON, a JavaScript string and a URL."""
    json_encodings = [json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)]
    script_encoding = secret.replace("\\", "\\\\").replace("'", "\\'")
    return [secret, *json_encodings, script_encoding, quote(secret, "", errors="replace")]


def _replace_strings(value: Any, encodings: list[str]) -> Any:
    if isinstance(value, str):
        for encoding in encodings:
            value = _mask_truncated(value.replace(encoding, MASK), encoding)
    elif isinstance(value, list):
        return [_replace_strings(item, encodings) for item in value]
    elif isinstance(value, dict):
        skipped_keys = (*_STRUCTURAL_FIELDS, "data" if "mimeType" in value else "")
        return {
            key: child if key in skipped_keys else _replace_strings(child, encodings)
            for key, child in value.items()
        }
    return value


def _mask_truncated(text: str, encoding: str) -> str:
    """Mask a prefix of `encoding` that ends in an ellipsis, as in a message that quotes it."""
    prefix = encoding[:_MIN_PREFIX_LENGTH]
    start = text.find(prefix)
    while start >= 0:
        end = text.find("…", start, start + len(encoding))
        if end > start and encoding.startswith(text[start:end]):
            text = text[:start] + MASK + text[end:]
        start = text.find(prefix, start + 1)
    return text
