"""The records and events that the hub publishes. Any text in a record may be untrusted."""

from typing import Any, Literal

from msgspec import Raw, Struct, field

from relay.config.settings import Decision, Effect, RuleWarning, ValidationMode

CallState = Literal["queued", "held", "running", "ok", "failed", "refused", "cancelled", "unknown"]
OPEN_STATES = ("queued", "held", "running")
RAW_NULL = Raw(b"null")
UNBLOCK_INSTRUCTION = (
    "Assign it a tab in the dashboard's Connections view, or tell the agent which to use."
)


class CallRecord(Struct, gc=False):
    """One row of the call list. Ids increase over time, also across hub restarts."""

    id: int
    started: float  # seconds since the epoch
    client: str
    room: str  # "" is the default room
    method: str  # tools/call, resources/read or prompts/get
    tool: str  # the catalog's name for the tool or prompt, or a URI
    source: str  # its id; "" if the call reached none
    effect: Effect
    state: CallState
    code: str = ""  # the relay's error code, such as read-only
    seconds: float | None = None  # None while the call is open
    preview: str = ""  # the start of its arguments
    message: str = ""  # its progress, the page's preview while it is held, or its error
    progress: float | None = None
    total: float | None = None
    size: int = 0  # of the result, in bytes
    app: str = ""  # its source's origin or name; "" in history written by 0.1.0


class CallBody(Struct):
    """A call's arguments and the source's unmodified response, each as JSON text."""

    arguments: Raw = RAW_NULL
    result: Raw = RAW_NULL
    error: Raw = RAW_NULL
    original_arguments: Raw = RAW_NULL  # the client's, if the user edited them
    secret_names: Raw = RAW_NULL  # the properties that the tool's schema declares as secret


class ClientRecord(Struct, kw_only=True):
    id: str
    name: str
    kind: str  # stdio, http, dashboard or cli
    room: str
    read_only: bool
    protocol: str  # "" before its first request
    profile: str
    tabs: list[str]  # the tabs that it has affinity to
    blocked: str = ""  # the reason that its calls are refused until it is assigned a tab

    def describe_block(self) -> str:
        return f"{self.name} is blocked: {self.blocked}"


class SourceRecord(Struct, kw_only=True):
    id: str
    kind: str  # tab, server or reference
    app: str  # a tab's origin, "local program", or a server's name
    title: str
    room: str | None  # None: every room
    state: str  # a `SourceState`
    detail: str  # the reason for that state
    claimed_origin: str | None  # the unverified origin of a page behind a shared script host
    visible: bool | None
    ping_ms: float | None
    tools: int
    consent: bool
    groups: dict[str, bool]  # consent for each group of its tools
    errors: list[str] = field(name="problems")  # rejected tools, with reasons
    reference: dict[str, str] | None  # the name and url of a bundle that it advertises


class RejectedOriginRecord(Struct, kw_only=True):
    """The rejected pairing attempts of one origin."""

    origin: str
    reason: str
    allowable: bool  # whether it could pair if the origin were trusted
    attempts: int
    last: float  # seconds since the epoch


class Status(Struct, kw_only=True, tag=True):
    version: str
    pid: int
    port: int
    listening: bool
    read_only: bool
    ask_mode: bool
    history: bool
    link: str  # never contains a pairing code
    next_step: str
    tools: int  # as `relay_status` counts them in the default room
    catalog_hash: str
    clients: list[ClientRecord]
    sources: list[SourceRecord]
    rejected_origins: list[RejectedOriginRecord] = field(name="asking")
    trusted: list[str]  # origins that the user allowed
    held_count: int = field(name="held")
    # Such as a port in use, an invalid config.toml or a full disk.
    errors: list[str] = field(name="problems")
    rule_warnings: list[RuleWarning] = []


class ToolRecord(Struct, kw_only=True):
    name: str
    source_tool_name: str = field(name="own_name")  # the name at the source
    room: str
    app: str
    sources: list[str]
    definition: dict[str, Any]  # as sent by the source, after repairs
    effect: Effect  # the maximum over all arguments
    depends_on_arguments: bool = field(name="by_arguments")  # True if the effect can be lower
    is_effect_known: bool = True  # False if it defaults to a write because it has no annotations
    effect_reason: str = field(name="why")
    decision: Decision | None  # the user's rule, if there is one
    confirm: bool | None = None  # the user's rule, if there is one
    hidden: bool  # omitted from the list in read-only mode
    live: bool  # False while it comes only from the catalog cache
    repairs: list[str]
    validation: ValidationMode = "strict"
    # Set while a change to the definition is not accepted yet.
    previous_definition: dict[str, Any] | None = field(name="was")


class ItemRecord(Struct, kw_only=True):
    kind: str  # resources, resourceTemplates or prompts
    name: str  # a URI, a URI template or a prompt's name
    room: str
    app: str
    definition: dict[str, Any]


class CatalogEvent(Struct, kw_only=True, tag=True):
    """Every room's catalog, without the builtin tools."""

    tools: list[ToolRecord]
    items: list[ItemRecord]


class CallsEvent(Struct, tag=True):
    """Calls that started or changed. `dropped` counts changes that a slow subscriber missed."""

    calls: list[CallRecord]
    dropped: int = 0


class LogLine(Struct, gc=False):
    time: float
    kind: Literal["event", "in", "out"]  # a hub event, or a frame's direction relative to the hub
    peer: str  # a client's name or a source's id; "" for the hub
    text: str  # a long frame is truncated


class LogEvent(Struct, tag=True):
    lines: list[LogLine]
    dropped: int = 0


class InputRequestEvent(Struct, tag=True):
    """A source requests user input during a manual call. `RespondToInputRequest` responds."""

    id: int
    call: int
    params: dict[str, Any]  # of elicitation/create


Event = Status | CatalogEvent | CallsEvent | LogEvent | InputRequestEvent
