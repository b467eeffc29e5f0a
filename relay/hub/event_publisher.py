"""Sends events to dashboards once a tick. A dashboard that stops reading only misses events."""

from itertools import islice

from relay.core.relay import Relay
from relay.hub import status_report
from relay.hub.call_recorder import CallRecorder
from relay.hub.event_sink import EventSink, encode_event
from relay.hub.host import HubHost
from relay.protocol.hub.records import CallRecord, CallsEvent, LogEvent, LogLine

MAX_UNSENT_BYTES = 1 << 20
MAX_QUEUED_CALLS = 5000


class _Subscriber:
    """What one dashboard has yet to be sent."""

    def __init__(self, sink: EventSink) -> None:
        self._sink = sink
        self.includes_frames = False
        self._sent_snapshots: dict[str, bytes] = {}
        self._queued_calls: dict[int, CallRecord] = {}
        self._dropped_call_count = self._dropped_line_count = 0

    def queue_calls(self, records: list[CallRecord]) -> None:
        self._queued_calls.update((record.id, record) for record in records)
        if (excess := len(self._queued_calls) - MAX_QUEUED_CALLS) > 0:
            self._queued_calls = dict(islice(self._queued_calls.items(), excess, None))
            self._dropped_call_count += excess

    def send_snapshots(self, snapshots: dict[str, bytes]) -> None:
        for topic in ("status", "catalog"):
            if self._sent_snapshots.get(topic) != snapshots[topic]:
                self._sink.send_line(snapshots[topic])
        self._sent_snapshots = dict(snapshots)

    def send_updates(
        self, snapshots: dict[str, bytes], lines: list[LogLine], dropped_line_count: int
    ) -> None:
        lines = [line for line in lines if self.includes_frames or line.kind == "event"]
        self._dropped_line_count += dropped_line_count
        if self._sink.unsent_bytes > MAX_UNSENT_BYTES:
            self._dropped_line_count += len(lines)
            return
        self.send_snapshots(snapshots)
        if records := list(self._queued_calls.values()):
            self._sink.send_line(encode_event(CallsEvent(records, self._dropped_call_count)))
            self._queued_calls, self._dropped_call_count = {}, 0
        if lines:
            self._sink.send_line(encode_event(LogEvent(lines, self._dropped_line_count)))
            self._dropped_line_count = 0


class EventPublisher:
    def __init__(self, relay: Relay, host: HubHost, recorder: CallRecorder) -> None:
        self._relay, self._host, self._recorder = relay, host, recorder
        self._subscribers: dict[EventSink, _Subscriber] = {}
        self._snapshots: dict[str, bytes] = {}  # the latest status and catalog, encoded
        self._client_keys: object = None  # of the clients for which the catalog was created

    def is_subscribed(self, sink: EventSink) -> bool:
        return sink in self._subscribers

    def subscribe(self, sink: EventSink) -> None:
        """Send the present state to `sink`, and every change from now on."""
        self.tick()
        self._update_snapshots()
        subscriber = self._subscribers[sink] = _Subscriber(sink)
        subscriber.send_snapshots(self._snapshots)
        open_calls = list(self._relay.calls.open.values())
        sink.send_line(encode_event(CallsEvent(self._recorder.create_records(open_calls))))
        sink.send_line(encode_event(LogEvent(list(self._host.recent_events))))
        self._recorder.set_listener(self._queue_calls)
        self._relay.set_dashboard_open(True)

    def unsubscribe(self, sink: EventSink) -> None:
        self.set_frames_included(sink, False)
        del self._subscribers[sink]
        if not self._subscribers:
            self._snapshots, self._client_keys = {}, None
            self._recorder.set_listener(None)
            self._relay.set_dashboard_open(False)

    def set_frames_included(self, sink: EventSink, includes_frames: bool) -> None:
        self._subscribers[sink].includes_frames = includes_frames
        self._host.set_frame_tracing(any(s.includes_frames for s in self._subscribers.values()))

    def tick(self) -> None:
        lines, dropped_line_count = self._host.pop_log_lines()
        if self._subscribers:
            self._update_snapshots()
        for subscriber in self._subscribers.values():
            subscriber.send_updates(self._snapshots, lines, dropped_line_count)

    def _update_snapshots(self) -> None:
        relay, host = self._relay, self._host
        # The catalog shows how tools are adapted for the attached clients.
        client_keys = {(c.room, c.name, c.protocol) for c in relay.clients.by_id.values()}
        if host.consume_change("catalog") or client_keys != self._client_keys:
            self._client_keys = client_keys
            self._snapshots["catalog"] = encode_event(status_report.create_catalog_event(relay))
            host.mark_changed("status")
        if host.consume_change("status"):
            self._snapshots["status"] = encode_event(status_report.create_status(relay))

    def _queue_calls(self, records: list[CallRecord]) -> None:
        for subscriber in self._subscribers.values():
            subscriber.queue_calls(records)
