"""The rules that the hub adds to config.toml when the user approves a call always."""

from typing import Any, NamedTuple

from relay.core.model.prompt import Requirements
from relay.core.policy.matching import RuleTarget


class RuleRequest(NamedTuple):
    """Requests rules that remove `requirements` from calls like one with `arguments`."""

    target: RuleTarget
    arguments: Any
    requirements: Requirements
