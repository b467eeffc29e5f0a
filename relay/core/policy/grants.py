"""Permissions for a client to repeat a call."""

from collections.abc import Callable
from hashlib import sha256

import msgspec

from relay.core.model.call import Call
from relay.core.model.prompt import ApprovalPrompt
from relay.core.model.source import Source
from relay.util.bounded_dict import BoundedDict

GRANT_LIFETIME_SECONDS = 300.0
MAX_GRANTS = 1000


class RepeatGrants:
    """Each grant lets one client repeat one call once, with the prompt of its first attempt."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._grants: BoundedDict[bytes, tuple[ApprovalPrompt, float]] = BoundedDict(MAX_GRANTS)

    def add_grant(self, call: Call, prompt: ApprovalPrompt) -> None:
        self._grants[_create_key(call)] = prompt, self._now() + GRANT_LIFETIME_SECONDS

    def find_grant(self, call: Call, source: Source) -> ApprovalPrompt | None:
        prompt, deadline = self._grants.get(_create_key(call), (None, 0.0))
        is_valid = prompt and prompt.matches(source, call.tool, call.effect)
        return prompt if is_valid and deadline > self._now() else None

    def remove_grant(self, call: Call) -> None:
        self._grants.pop(_create_key(call), None)


def compute_digest(*values: object) -> bytes:
    return sha256(msgspec.json.encode(values, order="sorted")).digest()


def _create_key(call: Call) -> bytes:
    return compute_digest(call.client.identity, call.name, call.arguments)
