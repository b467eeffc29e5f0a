"""What the user is shown about a call. An approval is valid only while the call matches it."""

from typing import Literal

from msgspec import Struct

from relay.config.settings import Effect
from relay.core.model.effects import is_stronger
from relay.core.model.source import Source
from relay.core.model.tool import Tool

# "approval": a rule or ask mode requires it. "confirmation": the call is, or may be, destructive.
Requirement = Literal["approval", "confirmation"]
Requirements = frozenset[Requirement]
NO_REQUIREMENTS: Requirements = frozenset()
APPROVAL_ONLY: Requirements = frozenset(("approval",))
CONFIRMATION_ONLY: Requirements = frozenset(("confirmation",))
ALL_REQUIREMENTS = APPROVAL_ONLY | CONFIRMATION_ONLY


class ApprovalPrompt(Struct, eq=False):
    source_id: str
    load_id: str
    tool: Tool | None
    effect: Effect
    granted: Requirements = NO_REQUIREMENTS
    preview: str = ""  # the page's own description of the call
    preview_request_id: int | None = None  # while that request is pending
    was_preview_requested: bool = False
    # Once the user has been asked about a call, the client can no longer confirm it.
    is_for_user: bool = False
    # It replaces a prompt to which the user had not responded, and may not have been displayed.
    is_unseen: bool = False
    was_elicited: bool = False

    @property
    def is_preview_missing(self) -> bool:
        """Whether the tool has a preview that has neither arrived nor timed out."""
        if self.was_preview_requested:
            return self.preview_request_id is not None
        return self.tool is not None and self.tool.has_preview

    def matches(self, source: Source, tool: Tool | None, effect: Effect) -> bool:
        return (
            source.id == self.source_id
            and (tool and tool.definition) == (self.tool and self.tool.definition)
            and not is_stronger(effect, self.effect)
            # A preview describes the page's state, which a reload replaces.
            and not (self.preview and source.load_id != self.load_id)
        )
