"""Rows and detail text for sources, clients, rejected origins and trusted origins."""

from typing import assert_never

from msgspec import Struct

from relay.protocol.hub.records import ClientRecord, RejectedOriginRecord, SourceRecord, Status
from widgets.common import units
from widgets.common.row_list import RowList
from widgets.common.spans import (
    DEFAULT_STYLE,
    ERROR,
    MUTED,
    SUCCESS,
    WARNING,
    Line,
    Span,
    format_property,
    justify_line,
    pad_to_width,
)
from widgets.status.connection_bar import format_source_state, get_source_name, list_agent_clients


class ToolGroupRow(Struct):
    """A group of a source's tools that has a separate consent setting."""

    source: SourceRecord
    name: str
    is_enabled: bool


class TrustedOrigin(Struct):
    origin: str


ConnectionRow = RejectedOriginRecord | SourceRecord | ToolGroupRow | ClientRecord | TrustedOrigin


def list_connections(status: Status, query: str = "") -> list[ConnectionRow]:
    """Return the rows that match `query`, sorted by room. Dashboard and CLI clients are omitted."""
    rows: list[ConnectionRow] = [*status.rejected_origins]
    for source in sorted(status.sources, key=lambda source: source.room or ""):
        rows += [
            source,
            *(ToolGroupRow(source, name, is_enabled) for name, is_enabled in source.groups.items()),
        ]
    rows += sorted(list_agent_clients(status), key=lambda client: client.room)
    rows += map(TrustedOrigin, status.trusted)
    for word in query.casefold().split():
        rows = [row for row in rows if word in _get_search_text(row).casefold()]
    return rows


def _get_search_text(row: ConnectionRow) -> str:
    _, kind, name, (state, _), note = _summarize_row(row)
    return f"{kind} {name} {state} {note}"


def _format_consent(is_enabled: bool) -> Span:
    return ("on", SUCCESS) if is_enabled else ("off", WARNING)


def _format_room(room: str | None) -> str:
    return "all rooms" if room is None else room or "default"


def _summarize_row(row: ConnectionRow) -> tuple[str, str, str, Span, str]:
    """Return the identifier, kind, name, state and note of `row`."""
    match row:
        case RejectedOriginRecord():
            state = ("pending", f"bold {WARNING}") if row.allowable else ("refused", ERROR)
            return (
                row.origin,
                "site",
                row.origin,
                state,
                units.format_count(row.attempts, "attempt"),
            )
        case SourceRecord():
            note = units.format_count(row.tools, "tool") + (
                f" · room {row.room}" if row.room else ""
            )
            note += f" · {row.id}" if row.kind == "tab" else ""
            return row.id, row.kind, get_source_name(row), format_source_state(row), note
        case ToolGroupRow():
            return (
                f"{row.source.id} {row.name}",
                "",
                f"└ {row.name}",
                _format_consent(row.is_enabled),
                "",
            )
        case ClientRecord():
            state = ("read-only", WARNING) if row.read_only else ("connected", SUCCESS)
            state = ("blocked", ERROR) if row.blocked else state
            note = row.kind + (f" · room {row.room}" if row.room else "")
            return row.id, "client", row.name, state, note
        case TrustedOrigin():
            return row.origin, "site", row.origin, ("trusted", SUCCESS), ""
    assert_never(row)


class ConnectionList(RowList[ConnectionRow]):
    def get_row_key(self, row: ConnectionRow) -> tuple[type, str]:
        return type(row), _summarize_row(row)[0]

    def format_row(self, row: ConnectionRow, width: int) -> Line:
        _, kind, name, (state, style), note = _summarize_row(row)
        left = [
            (pad_to_width(kind, 10), MUTED),
            (
                pad_to_width(name, min(width - 46, 44) if width > 66 else width - 24) + " ",
                DEFAULT_STYLE,
            ),
            (pad_to_width(state, 13), style),
            (note, MUTED),
        ]
        return justify_line(left, [], width)


def get_connection_title(row: ConnectionRow) -> str:
    return row.name if isinstance(row, ToolGroupRow) else _summarize_row(row)[2]


def _describe_source(source: SourceRecord, status: Status) -> list[Line]:
    client_names = ", ".join(client.name for client in status.clients if source.id in client.tabs)
    visibility = {True: " · foreground", False: " · background", None: ""}[source.visible]
    ping = (
        "" if source.ping_ms is None else f" · ping {units.format_duration(source.ping_ms / 1000)}"
    )
    lines = [
        format_property(
            "State",
            format_source_state(source),
            (visibility + ping, DEFAULT_STYLE),
            (f"  {source.detail}", MUTED),
        ),
        format_property("Origin" if source.kind == "tab" else "Name", (source.app, DEFAULT_STYLE)),
    ]
    if source.claimed_origin is not None:
        claim = (" · reported by the tab, not verified", MUTED)
        lines.append(format_property("Claims", (source.claimed_origin, WARNING), claim))
    lines += [
        format_property("Id", (source.id, DEFAULT_STYLE)),
        format_property("Room", (_format_room(source.room), DEFAULT_STYLE)),
        format_property("Control", _format_consent(source.consent)),
    ]
    if client_names:
        lines.append(format_property("Used by", (client_names, DEFAULT_STYLE)))
    if source.reference:
        lines.append(
            format_property(
                "Offers", (f"a reference bundle, {source.reference.get('url')}", DEFAULT_STYLE)
            )
        )
    return [*lines, *(format_property("Error", (error, WARNING)) for error in source.errors[:50])]


def _describe_client(client: ClientRecord, status: Status) -> list[Line]:
    tabs = ", ".join(
        f"{get_source_name(source)} ({source.id})"
        for source in status.sources
        if source.id in client.tabs
    )
    return [
        format_property(
            "Transport",
            (client.kind, DEFAULT_STYLE),
            (client.protocol and f" · MCP {client.protocol}", DEFAULT_STYLE),
        ),
        format_property("Profile", (client.profile or "none", DEFAULT_STYLE)),
        format_property("Room", (_format_room(client.room), DEFAULT_STYLE)),
        format_property("Bound to", (tabs, DEFAULT_STYLE) if tabs else ("no tab yet", MUTED)),
        *([format_property("Blocked", (client.blocked, ERROR))] if client.blocked else []),
        *(
            [
                format_property(
                    "Read-only",
                    ("set by the client; the read-only setting does not override it", WARNING),
                )
            ]
            * client.read_only
        ),
    ]


def describe_connection(row: ConnectionRow, status: Status) -> list[Line]:
    match row:
        case RejectedOriginRecord():
            return [
                format_property("Reason", (row.reason, DEFAULT_STYLE)),
                format_property("Attempts", (f"{row.attempts:,}", DEFAULT_STYLE)),
                [],
                [
                    (
                        "Trusting a site allows all of its pages to provide tools to your agents.",
                        MUTED,
                    )
                ]
                if row.allowable
                else [("Trusting this origin would not allow it to connect.", MUTED)],
            ]
        case SourceRecord():
            return _describe_source(row, status)
        case ToolGroupRow():
            return [
                format_property("Tools of", (get_source_name(row.source), DEFAULT_STYLE)),
                format_property("Control", _format_consent(row.is_enabled)),
                [],
                [("While it is off, calls to these tools fail with control-disabled.", MUTED)],
            ]
        case ClientRecord():
            return _describe_client(row, status)
        case TrustedOrigin():
            return [
                [
                    (
                        "Its tabs pair automatically. Revoking removes them and their tools.",
                        MUTED,
                    )
                ]
            ]
    assert_never(row)
