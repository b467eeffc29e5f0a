from app.dashboard.model.log import MAX_FRAMES, LogModel
from relay.protocol.hub.records import LogEvent, LogLine


def test_log_frames_evict_no_event():
    log, event = LogModel(), LogLine(1, "event", "", "started")
    log.apply_event(LogEvent([event, *[LogLine(2, "in", "tab", "{}")] * (MAX_FRAMES * 2)]))
    assert [row.line for row in log.visible] == [event]
    log.shows_frames = True
    assert len(log.visible) == MAX_FRAMES + 1


def test_log_skips_events_replayed_after_reconnection():
    log, event = LogModel(), LogLine(1, "event", "", "started")
    log.apply_event(LogEvent([event]))
    log.skip_replayed_events()
    log.apply_event(LogEvent([event]))
    assert [row.line for row in log.visible] == [event]
