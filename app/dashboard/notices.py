"""The lines above the key bar: errors, and decisions that await the user."""

import textwrap

from app.dashboard.model.state import DashboardState
from relay.protocol.hub.records import UNBLOCK_INSTRUCTION, CallRecord, RejectedOriginRecord
from widgets.common import units
from widgets.common.spans import (
    BOLD,
    DEFAULT_STYLE,
    EFFECT_STYLES,
    ERROR,
    HEADING,
    MUTED,
    WARNING,
    Line,
    format_hints,
    justify_line,
    measure_width,
)
from widgets.status.connection_bar import get_source_name

MAX_ERRORS = 2
LABEL_WIDTH = 7


def format_notices(state: DashboardState, held_call: CallRecord | None, width: int) -> list[Line]:
    errors = [
        state.connection_error,
        *(state.live_status.errors if state.live_status else ()),
        state.history_error,
    ]
    lines: list[Line] = []
    for error in [*filter(None, errors)][:MAX_ERRORS]:
        lines += _format_notice("Error", f"bold {ERROR}", error, width)
    for client in [
        candidate
        for candidate in (state.live_status.clients if state.live_status else ())
        if candidate.blocked
    ][:1]:
        text = f"{client.describe_block()} {UNBLOCK_INSTRUCTION}"
        lines += _format_notice("Client", f"bold {ERROR}", text, width)
    if warnings := state.live_status.rule_warnings if state.live_status else []:
        suffix = f" `tabrelay status` lists {len(warnings) - 1} more." * (len(warnings) > 1)
        lines += _format_notice("Rule", f"bold {WARNING}", warnings[0].message + suffix, width)
    if state.narration:
        lines += _format_notice("Demo", HEADING, state.narration, width)
    if state.live_status:
        lines += _describe_pending_peer(state, width) or _describe_changed_tools(state, width)
    if held_call:
        lines += _describe_held_call(state, held_call, width)
    return lines


def _describe_held_call(state: DashboardState, call: CallRecord, width: int) -> list[Line]:
    other_count = len(state.calls.held_calls) - 1
    caller = f"{call.room}/{call.client}" if call.room else call.client
    tool = state.catalog.get_tool(call.room, call.tool)
    is_unknown = tool is not None and not tool.is_effect_known
    effect = (
        ("effect unknown", WARNING) if is_unknown else (call.effect, EFFECT_STYLES[call.effect])
    )
    description = [effect, (" · ", MUTED), (f"{caller} calls ", DEFAULT_STYLE), (call.tool, BOLD)]
    if state.live_status and len({source.app for source in state.live_status.sources}) > 1:
        description.append((f" in {call.app}", DEFAULT_STYLE))
    keys = format_hints(
        ("a", "approve"), ("e", "edit"), ("S", "session"), ("A", "always"), ("d", "deny")
    )
    keys = [(f"+{other_count} more  " * bool(other_count), WARNING), *keys]
    first_line, *other_lines = _format_prompt(
        "Held", [*description, (f" {call.preview}", MUTED)], keys, width
    )
    return [first_line, *_format_notice("", DEFAULT_STYLE, call.message, width), *other_lines]


def _format_notice(label: str, style: str, text: str, width: int) -> list[Line]:
    parts = textwrap.wrap(text[:2000], max(width - LABEL_WIDTH, 20), max_lines=3, placeholder="…")
    return [
        [(("" if index else label).ljust(LABEL_WIDTH), style), (part, DEFAULT_STYLE)]
        for index, part in enumerate(parts)
    ]


def _format_prompt(label: str, description: Line, keys: Line, width: int) -> list[Line]:
    """Format a prompt. `keys` move to a second line rather than truncate `description`."""
    line, keys = [(label.ljust(LABEL_WIDTH), f"bold {WARNING}"), *description], keys[:-1]
    if measure_width(line) + measure_width(keys) + 3 <= width:
        return [[*line, ("   ", DEFAULT_STYLE), *keys]]
    return [justify_line(line, [], width), [(" " * LABEL_WIDTH, DEFAULT_STYLE), *keys]]


def _describe_pending_peer(state: DashboardState, width: int) -> list[Line]:
    peer = state.pending_peer
    if peer is None:
        return []
    if isinstance(peer, RejectedOriginRecord):
        # Never truncate an origin: the end of the host name identifies its owner.
        part_width = max(width - LABEL_WIDTH, 20)
        *leading_parts, last_part = (
            peer.origin[index : index + part_width]
            for index in range(0, len(peer.origin), part_width)
        )
        description = [(last_part, BOLD), (" asks to pair", DEFAULT_STYLE)]
        return [
            *([(" " * LABEL_WIDTH, DEFAULT_STYLE), (part, BOLD)] for part in leading_parts),
            *_format_prompt(
                "Site", description, format_hints(("t", "trust"), ("i", "ignore")), width
            ),
        ]
    claim = peer.claimed_origin or get_source_name(peer)
    description = [
        ("A tab that claims to be ", DEFAULT_STYLE),
        (claim, BOLD),
        (" asks to pair", DEFAULT_STYLE),
    ]
    return _format_prompt(
        "Tab", description, format_hints(("t", "approve"), ("i", "ignore")), width
    )


def _describe_changed_tools(state: DashboardState, width: int) -> list[Line]:
    if not (changed_tools := state.catalog.changed_tools):
        return []
    tool, other_count = changed_tools[0], len(changed_tools) - 1
    suffix = f" and {units.format_count(other_count, 'other')}" if other_count else ""
    description = [
        (f"{tool.app} changed ", DEFAULT_STYLE),
        (tool.name, BOLD),
        (suffix, DEFAULT_STYLE),
    ]
    return _format_prompt("Tool", description, format_hints(("v", "review")), width)
