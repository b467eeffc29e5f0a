"""The interface of everything that provides tools: tabs, servers and the reference library."""

from typing import Any, Literal

from msgspec import Struct

from relay.config.app_profile import AppProfile
from relay.config.settings import ValidationMode
from relay.core.model.request import SourceRequest
from relay.core.model.tool import Tool
from relay.protocol.jsonrpc import Json
from relay.protocol.rooms import Scope

SourceKind = Literal["tab", "server", "reference", "relay"]
SourceState = Literal[
    "starting",  # connected, but its lists are not known yet; calls wait
    "ready",
    "unresponsive",  # connected, but it does not respond
    "away",  # disconnected, and expected to reconnect; calls wait
    "failed",  # calls are rejected with `detail`
    "remembered",  # known only from the catalog cache
    "unapproved",  # connected, and hidden until the user approves it
]
CONNECTED_STATES = ("starting", "ready", "unresponsive")
# The `app` of a tab whose socket has no Origin header.
LOCAL_PROGRAM = "local program"
TAB_ID_PREFIX = "tab-"
# The names of the tab adapters whose pages read the hub's address from a pairing link.
PAGE_SCRIPT_ADAPTER = "script"
STREET_ADAPTER = "3dstreet"


class PageInfo(Struct):
    """What is known about a tab's page. Other sources keep the defaults."""

    url: str = ""
    adapter_name: str = ""
    claimed_origin: str | None = None  # what a page behind a shared script host says it is
    requested_room: str = ""
    is_visible: bool | None = None
    is_paused: bool = False  # by the user, in the page
    is_reload_certain: bool = False  # otherwise a new `load_id` may be only a reconnection
    predecessor_ids: set[str] = set()  # the tabs of its app that were closed when it opened


class Source:
    """Change `state`, `room`, `tools` and `items` through `SourceRegistry` only."""

    def __init__(self, id: str, kind: SourceKind, app: str, title: str = "") -> None:
        self.id = id
        self.kind = kind
        self.is_tab = kind == "tab"
        self.is_server = kind == "server"
        self.is_builtin = kind == "relay"
        self.app = app  # a tab's origin or a server's name; the tabs of one app share their tools
        self.title = title or app
        self.page = PageInfo()
        self.profile: AppProfile | None = None
        # The profile for its origin or server name. It becomes `profile` once its tools match.
        self.candidate_profile: AppProfile | None = None
        self.drops_hints = False  # whether its protocol loses `destructiveHint`
        self.default_validation: ValidationMode = "strict"  # unless settings or the profile set one
        self.room: str | None = None  # None: every room
        self.state: SourceState = "starting"
        self.detail = ""  # why it is in that state
        self.state_changed_at = 0.0
        self.last_message_at = 0.0
        self.connected_at = 0.0  # in seconds since the epoch
        self.ping_ms: float | None = None
        self.tools: dict[str, Tool] = {}
        self.items: dict[str, dict[str, Json]] = {}  # resources, resourceTemplates and prompts
        self.errors_by_list: dict[str, list[str]] = {}
        self.offered_bundle: dict[str, str] | None = None  # for the reference library
        self.instructions: str | None = None  # for the model; None while they are not known
        self.startup_deadline = 0.0  # a client's handshake waits for it to start until then
        self.has_unlisted_tools = False  # whether it may accept a name that it does not list
        self.is_cached = True  # whether its lists are saved in the catalog cache
        # Changes when a page reloads or a server restarts, either of which may lose its state.
        self.load_id = ""

    @property
    def is_connected(self) -> bool:
        return self.state in CONNECTED_STATES

    def send_request(self, request: SourceRequest) -> None:
        """Start `request`, and report its outcome to `request.handler`."""
        raise NotImplementedError

    def cancel_request(self, request_id: int) -> None:
        """The response is no longer needed."""

    def set_subscriptions(self, uris: set[str]) -> None:
        """From now on, report changes to exactly these resources."""

    def notify_roots_changed(self) -> None:
        """The clients' roots differ from those that the source was last given."""

    def tick(self, now: float) -> None:
        """Called about ten times a second."""

    def is_in_scope(self, scope: Scope) -> bool:
        if self.room is None:
            return not (scope.is_confined and self.is_server)
        return self.room == scope.room

    def get_list(self, kind: str) -> dict[str, Any]:
        """The entries of one of `LIST_KINDS`, by name."""
        return self.tools if kind == "tools" else self.items.get(kind, {})

    def get_tool(self, name: str) -> Tool:
        """An unlisted tool has no annotations, so it counts as a write."""
        return self.tools.get(name) or Tool({"name": name, "inputSchema": {"type": "object"}}, [])

    def list_errors(self) -> list[str]:
        return [error for errors in self.errors_by_list.values() for error in errors]
