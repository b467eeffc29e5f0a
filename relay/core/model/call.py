"""One tools/call, resources/read or prompts/get, from its arrival to its outcome.

Invariants:
- A call is sent to a source only from `queued`. It returns to `queued` only if the source
  requested more input or rejected it unread, so nothing runs twice.
- A response consumes `client_request`, so each request gets exactly one response.
- `refused` means never sent. `unknown` means sent, and is the only outcome that can still change.
"""

from typing import Any

from msgspec import Struct

from relay.config.settings import Effect
from relay.core.model.client import Client, ClientRequest
from relay.core.model.prompt import ApprovalPrompt
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.protocol.hub.records import CallState
from relay.protocol.jsonrpc import Json

# For each method: the key of the name in `params`, and the kind of list that has the name.
NAME_KEYS = {"tools/call": "name", "resources/read": "uri", "prompts/get": "name"}
LIST_KIND_BY_METHOD = {method: method.partition("/")[0] for method in NAME_KEYS}

TRANSITIONS: dict[CallState, tuple[CallState, ...]] = {
    "queued": ("held", "running", "refused", "cancelled"),
    "held": ("queued", "refused", "cancelled"),
    "running": ("queued", "ok", "failed", "cancelled", "unknown"),
    "unknown": ("ok", "failed"),
}


class Outcome(Struct, gc=False):
    finished_at: float
    result: Any = None
    error: Json | None = None
    size: int = 0  # of the source's result or error, in bytes
    error_code: str = ""  # the relay's own; empty if the source responded
    aliased_result: Json | None = None  # for clients, if a link's URI is also another app's

    @property
    def is_loaded(self) -> bool:
        """False for a restored call whose result is still on disk."""
        return self.result is not None or self.error is not None


class Call(Struct, eq=False):
    """`CallTable` is the only writer of `state` and `outcome`."""

    # The client's request
    id: int
    method: str
    params: Json
    size: int  # in bytes
    client: Client
    client_request: ClientRequest | None  # None while no request awaits a response
    protocol: str
    capabilities: Json
    meta: Json
    started_at: float
    request_received_at: float  # of the latest `client_request`
    notes: tuple[str, ...] = ()  # appended to the response, if the call was sent
    name: str = ""  # as the client gave it, and as the catalog has it once the call is routed
    arguments: Any = None
    requested_tab_id: str | None = None
    allowed_sources: tuple[str, ...] = ()  # for a replay: a write goes to one of these only
    is_wrapped: bool = False  # whether it came through relay_call
    is_restored: bool = False  # from a previous hub, without its arguments

    # Its route
    source: Source | None = None  # once set, the call goes to no other source
    original_name: str = ""  # the source's name for the tool or prompt, or its URI
    tool: Tool | None = None
    effect: Effect = "write"
    request_id: int = 0  # of the latest request to the source
    send_count: int = 0
    was_retried: bool = False  # after its source rejected it unread
    reported_load_id: str = ""  # the source's, if `notes` reports a reload

    # Its approval
    has_confirm_argument: bool = False  # whether the client passed `confirm: true`
    prompt: ApprovalPrompt | None = None  # set once it needs a confirmation or an approval
    original_arguments: Any = None  # the client's, if the user edited them

    # Its state
    state: CallState = "queued"
    message: str = ""  # what it waits for, its progress message, or why it failed
    deadline: float = 0.0  # of the present wait; 0 for none
    progress: float | None = None
    total: float | None = None
    outcome: Outcome | None = None

    @property
    def can_accept_response(self) -> bool:
        return self.state == "running" or self.state == "unknown"

    @property
    def is_continuation(self) -> bool:
        """Whether it is a retry that brings the input which its source requested."""
        return "inputResponses" in self.params or "requestState" in self.params

    @property
    def result_size(self) -> int:
        return self.outcome.size if self.outcome else 0

    def add_notes(self, *notes: str) -> None:
        self.notes = tuple(dict.fromkeys((*self.notes, *notes)))
