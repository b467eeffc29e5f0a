"""The dashboard's copy of the hub's state."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from app.dashboard.model.calls import CallLog
from app.dashboard.model.catalog import CatalogModel
from app.dashboard.model.log import LogModel
from relay.core.model.source import CONNECTED_STATES
from relay.protocol.hub.records import (
    CallsEvent,
    CatalogEvent,
    LogEvent,
    RejectedOriginRecord,
    SourceRecord,
    Status,
)


class GatewayCredentials(NamedTuple):
    url: str
    token: str


class DashboardState:
    def __init__(self, port: int, clock: Callable[[], float] = time.time) -> None:
        self.port = port
        self.clock = clock
        self.status: Status | None = None
        self.connection_error: str | None = None
        self.history_error: str | None = None
        self.calls = CallLog()
        self.catalog = CatalogModel()
        self.log = LogModel()
        self.narration = ""
        self.gateway: GatewayCredentials | None = None  # while this dashboard serves HTTP
        self.ignored_peers: set[str] = set()  # origins and tab IDs that get no notice
        self.last_arguments: dict[tuple[str, str], dict[str, Any]] = {}  # by room and tool

    def apply_event(self, event: Status | CatalogEvent | CallsEvent | LogEvent) -> None:
        match event:
            case Status():
                self.status = event
            case CatalogEvent():
                self.catalog.apply_event(event, self.clock())
            case CallsEvent():
                self.calls.update_calls(event.calls)
            case LogEvent():
                self.log.apply_event(event)

    def set_connection_error(self, error: str | None) -> None:
        self.connection_error = error
        if error is not None:
            self.calls.mark_open_calls_unknown(self.clock())
            self.log.skip_replayed_events()

    @property
    def live_status(self) -> Status | None:
        """The status, or None while the hub is disconnected."""
        return None if self.connection_error else self.status

    def list_connected_tabs(self, room: str) -> list[SourceRecord]:
        """Return the connected tabs in `room`."""
        sources = self.live_status.sources if self.live_status else []
        return [
            source
            for source in sources
            if (source.kind, source.room) == ("tab", room) and source.state in CONNECTED_STATES
        ]

    @property
    def rooms(self) -> list[str]:
        """The rooms in use, except the default room."""
        if self.live_status is None:
            return []
        rooms = {client.room for client in self.live_status.clients}
        return sorted(filter(None, rooms | {source.room for source in self.live_status.sources}))

    @property
    def pending_peer(self) -> RejectedOriginRecord | SourceRecord | None:
        """The origin or tab that has waited longest for approval."""
        if self.live_status is None:
            return None
        for rejection in self.live_status.rejected_origins:
            if rejection.allowable and rejection.origin not in self.ignored_peers:
                return rejection
        tabs = (tab for tab in self.live_status.sources if tab.state == "unapproved")
        return next((tab for tab in tabs if tab.id not in self.ignored_peers), None)
