"""The results of `Policy.evaluate`. The dispatcher acts on them."""

from msgspec import Struct

from relay.core.model.prompt import ApprovalPrompt, Requirements
from relay.protocol.relay_errors import RelayError


class Deny(Struct, frozen=True):
    error: RelayError


class Allow(Struct, frozen=True):
    """The call may be sent. `prompt` is None if nobody had to agree to it."""

    prompt: ApprovalPrompt | None = None
    is_confirmed_by_client: bool = False


class RequireConfirmation(Struct, frozen=True):
    """The client gets `confirm-required`, and may repeat the call with `confirm: true`."""

    prompt: ApprovalPrompt


class RequireApproval(Struct, frozen=True):
    """The call is held until the user agrees to `requirements`."""

    prompt: ApprovalPrompt
    requirements: Requirements
    is_confirmed_by_client: bool = False


ApprovalDecision = Allow | RequireConfirmation | RequireApproval
PolicyDecision = Deny | ApprovalDecision
