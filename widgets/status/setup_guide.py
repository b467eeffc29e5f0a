"""The steps to a first call, each marked when it is complete."""

from relay.protocol.hub.records import Status
from widgets.common import units
from widgets.common.spans import (
    ACCENT,
    BOLD,
    DEFAULT_STYLE,
    ERROR,
    MUTED,
    SUCCESS,
    WARNING,
    Line,
    format_hints,
    truncate_to_width,
)
from widgets.status.connection_bar import (
    READY,
    get_source_name,
    list_active_sources,
    list_agent_clients,
)

MAX_REJECTED_ORIGINS = 3
MARGIN = (" " * 5, DEFAULT_STYLE)


def is_paired(status: Status) -> bool:
    return any(source.tools for source in list_active_sources(status))


def _format_step(number: int, title: str, result: str, instructions: list[Line]) -> list[Line]:
    marker = (f"✓ {number}  ", SUCCESS) if result else (f"○ {number}  ", ACCENT)
    lines = [[(truncate_to_width(result, 120), SUCCESS)], *instructions] if result else instructions
    return [
        [marker, (title, DEFAULT_STYLE if result else BOLD)],
        *([MARGIN, *line] for line in lines),
        [],
    ]


def _format_rejected_origins(status: Status) -> list[Line]:
    return [
        [(f"Rejected {rejection.origin}", WARNING), (f"  {rejection.reason}", MUTED)]
        for rejection in sorted(status.rejected_origins, key=lambda rejection: -rejection.last)[
            :MAX_REJECTED_ORIGINS
        ]
    ]


def format_setup_guide(status: Status, config: str, has_calls: bool, show_all: bool) -> list[Line]:
    """If `show_all` is true, completed steps keep their instructions."""
    clients = ", ".join(dict.fromkeys(client.name for client in list_agent_clients(status)))
    tabs = [source for source in list_active_sources(status) if source.state == READY]
    source_summary = ", ".join(
        f"{get_source_name(tab)}, {units.format_count(tab.tools, 'tool')}" for tab in tabs
    )
    client_instructions: list[Line] = [
        [
            ("Run ", MUTED),
            ("tabrelay install CLIENT", ACCENT),
            (", or add this to its config:", MUTED),
        ],
        [(config, DEFAULT_STYLE)],
        format_hints(("c", "copy the config"), ("C", "copy to agent")),
    ]
    pairing_instructions: list[Line] = [
        [(status.link, f"underline {ACCENT} @click=app.simulate_key('o')")],
        format_hints(("o", "open the link"), ("l", "copy it"), ("L", "link for another app")),
    ]
    if not status.link:
        pairing_instructions = [
            [(truncate_to_width(status.next_step, 400), MUTED)],
            format_hints(("L", "link for a web app")),
        ]
    if not status.listening:
        pairing_instructions = [
            [(f"No tab can pair while another program uses port {status.port}.", ERROR)]
        ]
    call_instructions: list[Line] = [
        [("Ask the agent to use the app, or press tab to pick a tool yourself.", MUTED)]
    ]
    is_complete = has_calls and bool(source_summary)
    lines = [
        *_format_step(
            1,
            "Connect an MCP client",
            clients,
            client_instructions if show_all or not clients else [],
        ),
        *_format_step(
            2,
            "Open the app in your browser" if status.link else "Connect an app or a server",
            source_summary,
            [
                *(pairing_instructions if show_all or not source_summary else []),
                *_format_rejected_origins(status),
            ],
        ),
        *_format_step(
            3, "Make a call", "Done" * is_complete, [] if is_complete else call_instructions
        ),
    ]
    if clients or source_summary or status.rejected_origins:
        return lines[:-1]
    return [*lines, [("For an automated tour, run ", MUTED), ("tabrelay demo", ACCENT)]]
