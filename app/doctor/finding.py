"""The result of one diagnostic check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    component: str
    # `unchecked` means that an earlier failure prevented this check.
    state: Literal["ok", "broken", "unchecked", "note"]
    detail: str
    next_step: str = ""

    def to_json(self) -> dict[str, str]:
        return {
            "hop": self.component,
            "state": self.state,
            "detail": self.detail,
            "next_step": self.next_step,
        }
