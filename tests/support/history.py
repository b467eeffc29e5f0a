"""Call record factories, and a history writer with blocking methods."""

import threading
import time

from relay.config.settings import HistorySettings
from relay.protocol.hub.records import CallRecord
from relay.protocol.jsonrpc import encode
from relay.storage.history.entry import HistoryEntry
from relay.storage.history.writer import HistoryWriter


def create_call_record(call_id, **fields):
    defaults = {
        "started": time.time(),
        "client": "Claude Code",
        "room": "",
        "method": "tools/call",
        "tool": "getScene",
        "source": "tab-1",
        "effect": "read",
        "state": "ok",
        "seconds": 0.002,
    }
    return CallRecord(id=call_id, **defaults | fields)


def create_text_result(text):
    return {"content": [{"type": "text", "text": text}]}


def create_history_entry(call_id, arguments=None, result=None, error=None, **fields):
    return HistoryEntry(
        create_call_record(call_id, **fields), arguments, result, error, len(encode(arguments))
    )


class BlockingWriter(HistoryWriter):
    def __init__(self, port, backlog_limits=None, **settings):
        """`backlog_limits` are keywords of `HistoryWriter`; `settings`, of `HistorySettings`."""
        self.reported_errors = []
        super().__init__(
            port, HistorySettings(**settings), self.reported_errors.append, **backlog_limits or {}
        )

    def wait_for_completion(self, action=None):
        done_event = threading.Event()
        (action or self.flush)(done_event.set)
        assert done_event.wait(60)

    def write_entries(self, *entries):
        self.add_entries(list(entries))
        self.wait_for_completion()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
