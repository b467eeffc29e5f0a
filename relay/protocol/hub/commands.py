"""The commands of the dashboard and the CLI. The type argument of `Command` is the result type."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import Raw, Struct

from relay.config.settings import Decision, Effect
from relay.protocol.hub.records import RAW_NULL, CallBody, CallRecord, CatalogEvent, Status

T = TypeVar("T")


class Command(Struct, Generic[T], tag=True):
    pass


class CallOutcome(Struct):
    """The response to a manual call. Either `result` or `error` is null."""

    call: int
    ok: bool
    code: str = ""  # the relay's error code; "" if the source responded
    message: str = ""
    result: Raw = RAW_NULL
    error: Raw = RAW_NULL
    notes: tuple[str, ...] = ()  # the relay's notes, which an MCP client gets in the result


class GetStatus(Command[Status]):
    pass


class GetCatalog(Command[CatalogEvent]):
    pass


class GetOpenCalls(Command[list[CallRecord]]):
    pass


class GetHeldCalls(Command[list[CallRecord]]):
    """List the held calls for display. A call that changed while held can then be approved."""


class GetCall(Command[CallBody | None]):
    """The result is None if the call is no longer in the hub's memory; history may have it."""

    call: int


class SubscribeToEvents(Command[None]):
    """Subscribe to the status, the catalog, the open calls, recent events and every later change.

    History contains all earlier calls once the response arrives. Repeat it to change `frames`.
    """

    frames: bool = False


class SubmitCall(Command[CallOutcome]):
    """Call a tool, read a resource or get a prompt, under the same policy as any client.

    `sources` are ids or names. The first that has the tool is preferred, and a write goes to no
    other source.
    """

    params: dict[str, Any]
    method: str = "tools/call"
    room: str = ""
    tab: str | None = None
    sources: list[str] = []


class CancelCall(Command[None]):
    call: int


class ApproveCall(Command[None]):
    """Approve a held call, and replace its arguments if `arguments` is set.

    `always` adds a rule for its tool, and `for_session` approves the tool for the call's client.
    `displayed_record` is what the user saw: the approval is rejected if the call has changed.
    """

    call: int
    arguments: dict[str, Any] | None = None
    always: bool = False
    for_session: bool = False
    displayed_record: CallRecord | None = None


class DenyCall(Command[None]):
    call: int
    reason: str = ""


class RespondToInputRequest(Command[None]):
    request_id: int
    result: dict[str, Any]


class SetReadOnly(Command[None]):
    is_enabled: bool


class SetAskMode(Command[None]):
    is_enabled: bool


class SetRule(Command[None]):
    """Set the user's rule for `tool`, the name at its source. "default" removes that field."""

    app: str
    tool: str
    effect: Effect | Literal["default"] | None = None
    decision: Decision | Literal["default"] | None = None
    confirm: bool | Literal["default"] | None = None


class AcceptChange(Command[None]):
    """Accept a tool's changed definition, those of all the app's tools, or those of all apps."""

    app: str | None
    tool: str | None = None


class SetConsent(Command[int]):
    """`source` is an id, or an origin or other name, which also applies to later tabs.

    The result is the number of registered sources that match.
    """

    source: str
    is_enabled: bool
    group: str | None = None


class AllowOrigin(Command[None]):
    origin: str


class RevokeOrigin(Command[None]):
    origin: str


class ApproveTab(Command[None]):
    """Approve one tab whose state is `unapproved`."""

    source: str


class UnpairTab(Command[None]):
    source: str


class MoveTab(Command[None]):
    source: str
    room: str


class AssignTab(Command[None]):
    client: str
    source: str


class CreateLink(Command[str]):
    """Create a pairing link for `url` or the current app, with a single-use code if supported."""

    url: str | None = None
    room: str = ""


class OpenToNetwork(Command[int]):
    """Listen on `host` for tabs that have a pairing code, until this connection closes.

    The result is the port. `CreateLink` on this connection then uses `public_host`.
    """

    host: str
    port: int
    public_host: str
    certificate: str | None = None
    key: str | None = None


class ReloadConfiguration(Command[None]):
    """Reload the settings, trust, servers and reference library before the next periodic check."""


class FlushHistory(Command[None]):
    pass


class ClearHistory(Command[None]):
    pass


class Stop(Command[None]):
    pass
