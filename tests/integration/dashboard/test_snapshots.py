"""Screen snapshots. After an intended change, run with TABRELAY_SNAPSHOTS=write.

A snapshot is the screen's text, then one letter for each cell's style, then a legend.
"""

import asyncio
import json
import os
import string
import time
from pathlib import Path

import pytest
from msgspec import Raw
from rich.cells import cell_len

from app.dashboard.views.monitor import MonitorView
from relay.protocol.hub.records import (
    CallBody,
    CallsEvent,
    CatalogEvent,
    LogEvent,
    LogLine,
    RejectedOriginRecord,
)
from tests.support.dashboard import DashboardDriver
from tests.support.history import create_call_record, create_text_result
from tests.support.records import (
    create_client_record,
    create_source_record,
    create_status,
    create_tool_record,
)
from tests.support.widget_app import render_strips

SNAPSHOTS = Path(__file__).with_name("snapshots")
NOW = time.mktime((2026, 6, 1, 14, 2, 14, 0, 0, -1))
SCHEMA = {
    "properties": {"kind": {"enum": ["bike", "bus"]}, "width": {"type": "number", "minimum": 1}},
    "required": ["kind"],
}
PENDING_ORIGIN = RejectedOriginRecord(
    origin="http://localhost:5173", reason="It is not trusted.", allowable=True, attempts=3, last=0
)
SESSION_EVENTS = [
    create_status(
        clients=[create_client_record(tabs=["tab-1"])],
        sources=[create_source_record(groups={"editor": False})],
    ),
    CatalogEvent(
        tools=[
            create_tool_record(
                "addLane", definition={"description": "Add a lane.", "inputSchema": SCHEMA}
            ),
            create_tool_record("getScene", effect="read"),
            create_tool_record("clear", effect="destructive", decision="ask"),
        ],
        items=[],
    ),
    CallsEvent(
        [
            create_call_record(1, started=NOW - 30, size=2400),
            create_call_record(2, started=NOW - 9, tool="undo", state="refused", code="read-only"),
            create_call_record(
                3,
                started=NOW - 3,
                tool="render",
                state="running",
                seconds=None,
                progress=2,
                total=3,
            ),
            create_call_record(4, started=NOW - 1, tool="addLane", preview='{"kind":"bike"}'),
        ]
    ),
    LogEvent([LogLine(NOW - 40, "event", "tab-1", "Editor is ready.")]),
]
HELD_CALL_EVENT = CallsEvent(
    [create_call_record(5, started=NOW, tool="addLane", state="held", seconds=None, preview="{}")]
)
SCREENS = {
    "unpaired": (
        (80, 24),
        [create_status(rejected_origins=[PENDING_ORIGIN], read_only=True)],
        [],
        "asks to pair",
    ),
    "monitor": ((80, 24), SESSION_EVENTS, [], '"lanes"'),
    "wide": ((200, 60), SESSION_EVENTS, [], '"lanes"'),
    "held": ((80, 24), [*SESSION_EVENTS, HELD_CALL_EVENT], [], '"kind"'),
    "tool": ((80, 24), SESSION_EVENTS, ["tab", "tab"], "Add a lane."),
    "connections": ((80, 24), SESSION_EVENTS, ["2"], "is ready"),
    "palette": ((80, 24), SESSION_EVENTS, [":"], "Type to search"),
}


class OfflineDashboard(DashboardDriver):
    """A dashboard without a hub, so that times, ports and IDs are constant."""

    async def _fetch_body(self, call):
        result = create_text_result('{"lanes": ["bike", "bus"], "trees": 6}')
        return CallBody(Raw(b'{"kind":"bike"}'), Raw(json.dumps(result).encode()))

    def on_load(self):
        self.hub.fetch_body, self.hub.run = self._fetch_body, asyncio.Event().wait


def capture_snapshot(app):
    letters, rows = {}, []
    for strip in render_strips(app):
        cells = []
        for text, style, _ in strip:
            style_name = str(style.clear_meta_and_links() if style else None)
            letter = letters.setdefault(style_name, string.ascii_letters[len(letters) % 52])
            cells.append(letter * cell_len(text))
        rows.append("".join(cells))
    legend = [f"{letter} {style_name}" for style_name, letter in letters.items()]
    return "\n".join([*app.lines, "", *rows, "", *legend, ""])


@pytest.mark.parametrize("name", SCREENS)
async def test_screen_matches_snapshot(name, monkeypatch):
    size, events, keys, expected_text = SCREENS[name]
    monkeypatch.setattr(
        MonitorView, "client_config", '{"mcpServers": {"tabrelay": {"command": "tabrelay"}}}'
    )
    app, path = OfflineDashboard(4000, lambda: NOW), SNAPSHOTS / f"{name}.txt"
    async with app.run_test(size=size) as pilot:
        for event in events:
            app.state.apply_event(event)
        app.main_screen.redraw()
        await pilot.pause()
        await app.press_keys(*keys)
        await app.wait_for_text(expected_text)
        if os.environ.get("TABRELAY_SNAPSHOTS") == "write":
            await pilot.pause(0.5)
            path.write_text(capture_snapshot(app), "utf-8")
        expected = path.read_text("utf-8")
        try:
            await app.wait_until(lambda: capture_snapshot(app) == expected)
        finally:
            assert capture_snapshot(app) == expected


async def test_cursor_key_ignores_rows_not_yet_drawn():
    app = OfflineDashboard(4000, lambda: NOW)
    async with app.run_test():
        app.state.apply_event(CallsEvent([create_call_record(id) for id in (1, 2, 3)]))
        app.main_screen.redraw()
        rows = app.main_screen.monitor.calls.rows
        app.state.apply_event(CallsEvent([create_call_record(id) for id in (4, 5, 6)]))
        rows.action_move_cursor(1)
        assert rows.selected.id == 2
