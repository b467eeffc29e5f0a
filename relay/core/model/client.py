"""The interface of everything that makes calls: MCP clients, the dashboard and the CLI."""

from typing import Any, Literal

from msgspec import Struct

from relay.config.client_profile import ClientProfile
from relay.core.model.request import ResponseCallback
from relay.protocol.jsonrpc import Json, RequestId
from relay.protocol.rooms import Scope

ClientKind = Literal["stdio", "http", "dashboard", "cli"]
# In `Client.load_ids`, for a tab that has replaced the client's closed tab.
REPLACED_TAB = "replaced"


class ClientRequest(Struct, eq=False):
    """A request that awaits its one response. A call may outlive it, or get another."""

    id: RequestId
    method: str
    protocol: str
    capabilities: Json
    meta: Json
    line_number: int = 0  # of the line on which the proxy sent it
    call_id: int = 0  # of the call that is to respond to it, if any
    notes: tuple[str, ...] = ()  # about repairs that were made while parsing it
    is_closed: bool = False  # it has had its response, or was cancelled


class ClientResponse(Struct, gc=False):
    """One of `result` and `error` is None. The other fields describe the call, if there is one."""

    result: Any
    error: Json | None = None
    size: int = 0  # of the source's result, in bytes
    error_code: str = ""  # the relay's own, such as read-only
    message: str = ""
    notes: tuple[str, ...] = ()  # an MCP client has these within `result` already


class Client:
    def __init__(
        self,
        id: str,
        kind: ClientKind,
        name: str,
        room: str,
        is_read_only: bool,
        token_id: str = "",
    ) -> None:
        """`token_id` identifies an HTTP client's bearer token. Other clients have none."""
        self.id = id
        self.kind = kind
        self.room = room
        self.scope = Scope(room, bool(room and token_id))
        self.token_id = token_id
        self.is_read_only = is_read_only
        # The user, at the dashboard or the CLI, gets results unadapted and can wait for them.
        self.is_interactive = kind in ("dashboard", "cli")
        # Each CLI command is a new connection, and a confirmation takes two commands.
        self.identity = f"cli {room}" if kind == "cli" else id
        self.protocol = ""
        self.profile = ClientProfile()
        self.origin: str | None = None  # trusted while this client is attached
        self.attached_at = 0.0  # in seconds since the epoch
        self.tab_reconnect_deadline = 0.0  # after a hub restart, its calls wait for its tabs
        self.tab_ids: dict[str, str] = {}  # for each app, the tab that it is bound to
        self.load_ids: dict[str, str] = {}  # for each source, the load that it last called
        self.session_grants: list[str] = []  # keys of the approvals that hold for its session
        self.ambiguous_app: str | None = None  # an app among whose tabs it has yet to choose
        self.roots: list[Json] | None = []  # None while it may have roots that are not known
        self.subscribed_uris: set[str] = set()
        self.set_name(name)

    def set_name(self, name: str) -> None:
        self.name = name
        self.actor = {"name": name, "kind": self.kind}  # sent to sources in `_meta`

    def can_access_calls_of(self, owner: "Client") -> bool:
        """Call ids can be guessed, so a client gets no result that it could not have requested."""
        return (
            owner.room == self.room
            and self.token_id in ("", owner.token_id)
            and (owner.is_read_only or not self.is_read_only)
        )

    def update_profile(self) -> None:
        """Select `profile` again, because the settings have changed."""

    def send_response(self, request: ClientRequest, response: ClientResponse) -> None:
        raise NotImplementedError

    def send_input_request(
        self,
        call_id: int,
        request: ClientRequest | None,
        method: str,
        params: Json,
        on_response: ResponseCallback,
    ) -> None:
        """Request input for a call, whose pending request is `request`.

        The client has declared the capability for `method`.
        """
        raise NotImplementedError

    def cancel_input_requests(self, call_id: int, request: ClientRequest | None) -> None:
        """The input requests for the call need no response any more."""

    def request_roots(self, on_response: ResponseCallback) -> None:
        """Request its roots outside any call, unless that is not possible yet or has been done."""

    def send_progress(self, request: ClientRequest, params: Json) -> None:
        pass

    def send_log_message(self, request: ClientRequest, params: Json) -> None:
        pass

    def notify_list_changed(self, family: str) -> None:
        pass

    def notify_resource_updated(self, uri: str) -> None:
        pass

    def save_state(self) -> None:
        """`tab_ids`, `load_ids` or `session_grants` has changed."""

    def save_call_id(self, request: ClientRequest, call_id: int) -> None:
        """If the hub dies before it responds to `request`, the client is given `call_id`."""
