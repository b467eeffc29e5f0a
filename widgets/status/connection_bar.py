"""The top line: clients, hub and sources, followed by the active modes."""

from collections import Counter

from relay.protocol.hub.records import ClientRecord, SourceRecord, Status
from widgets.common.spans import (
    BOLD,
    DEFAULT_STYLE,
    ERROR,
    MUTED,
    SUCCESS,
    WARNING,
    Line,
    Span,
    justify_line,
    measure_width,
    truncate_to_width,
)

READY = "ready"
# A source in these states is connecting or awaits the user. Other states are errors.
PENDING_STATES = ("starting", "unapproved", "away")
SEPARATOR: Span = (" ── ", MUTED)


def list_agent_clients(status: Status) -> list[ClientRecord]:
    return [client for client in status.clients if client.kind not in ("dashboard", "cli")]


def list_active_sources(status: Status) -> list[SourceRecord]:
    """Return the tabs and servers that are connected or connecting."""
    return [
        source
        for source in status.sources
        if source.kind != "reference" and source.state != "remembered"
    ]


def get_source_name(source: SourceRecord) -> str:
    return source.title or source.app


def format_source_state(source: SourceRecord) -> Span:
    if source.state == READY:
        return (READY, SUCCESS) if source.consent else ("control off", WARNING)
    if source.state == "remembered":
        return source.state, MUTED
    return source.state, WARNING if source.state in PENDING_STATES else ERROR


def _format_source(source: SourceRecord, max_name_width: int) -> Line:
    label, style = format_source_state(source)
    line: Line = [("● " if source.state == READY else "○ ", style)]
    line.append((truncate_to_width(get_source_name(source), max_name_width), DEFAULT_STYLE))
    if label != READY:
        line.append((f" {label}", style))
    elif source.ping_ms is not None:
        line.append((f" {max(source.ping_ms, 1):,.0f} ms", MUTED))
    return line


def _join_truncated(parts: list[Line], max_count: int) -> Line:
    line = [span for part in parts[:max_count] for span in [("  ", DEFAULT_STYLE), *part]][1:]
    return [*line, (f" +{len(parts) - max_count}", MUTED)] if len(parts) > max_count else line


def _format_chain(status: Status, max_count: int, max_name_width: int) -> Line:
    names = Counter(client.name for client in list_agent_clients(status))
    blocked_names = {client.name for client in status.clients if client.blocked}
    # Sort errors first, so that truncation never hides them.
    clients: list[Line] = [
        [
            (
                truncate_to_width(name, max_name_width)
                + (f" ×{names[name]}" if names[name] > 1 else ""),
                DEFAULT_STYLE,
            ),
            (" blocked ○", ERROR) if name in blocked_names else (" ●", SUCCESS),
        ]
        for name in sorted(names, key=lambda name: name not in blocked_names)
    ]
    sources = sorted(
        list_active_sources(status),
        key=lambda source: (format_source_state(source)[0] == READY, source.kind != "tab"),
    )
    port: Line = [("● ", SUCCESS), (f":{status.port}", MUTED)]
    if not status.listening:
        port = [(f"○ :{status.port} in use", ERROR)]
    return [
        *(_join_truncated(clients, max_count) or [("no client ○", MUTED)]),
        SEPARATOR,
        ("hub ", DEFAULT_STYLE),
        *port,
        SEPARATOR,
        *(
            _join_truncated(
                [_format_source(source, max_name_width) for source in sources], max_count
            )
            or [("○ no tab", MUTED)]
        ),
    ]


def _format_badges(status: Status, has_gateway: bool) -> Line:
    line: Line = [(" HTTP", MUTED)] if has_gateway else []
    if status.ask_mode:
        line += [
            (" ", DEFAULT_STYLE),
            (" ASK ", "bold reverse $text-primary @click=app.simulate_key('m')"),
        ]
    label, style = (
        (" READ-ONLY ", f"bold reverse {WARNING}") if status.read_only else ("WRITES ON", MUTED)
    )
    return [*line, (" ", DEFAULT_STYLE), (label, f"{style} @click=app.simulate_key('r')")]


def format_connection_bar(
    status: Status | None, is_disconnected: bool, port: int, has_gateway: bool, width: int
) -> Line:
    if status is None or is_disconnected:
        state = ("lost, reconnecting…", ERROR) if is_disconnected else ("starting…", MUTED)
        line = [("tabrelay", BOLD), SEPARATOR, (f"hub ○ :{port} ", DEFAULT_STYLE), state]
        return justify_line(line, _format_badges(status, has_gateway) if status else [], width)
    badges = _format_badges(status, has_gateway)
    for max_count, max_name_width in ((4, 32), (3, 24), (2, 20), (1, 24), (1, 14), (1, 9)):
        chain = _format_chain(status, max_count, max_name_width)
        if measure_width(chain) + measure_width(badges) <= width:
            break
    return justify_line(chain, badges, width)
