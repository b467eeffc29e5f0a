"""Polls history for finished calls. It reads the database, so it works across hub restarts."""

from relay.protocol.hub.records import OPEN_STATES, CallRecord
from relay.storage.history.filter import CallFilter
from relay.storage.history.reader import HistoryReader

_OPEN_FILTER = CallFilter.parse("status:open")
_NO_LIMIT = -1


class HistoryFollower:
    """Returns each call that finishes after construction, exactly once."""

    def __init__(self, reader: HistoryReader) -> None:
        self._reader = reader
        self.newest_id = max((call.id for call in reader.read_page(limit=1)), default=-1)
        self.open_ids = {
            call.id for call in reader.read_page(_OPEN_FILTER, self.newest_id + 1, _NO_LIMIT)
        }

    def read_finished_calls(self) -> list[CallRecord]:
        calls = []
        if self.open_ids:
            open_calls = self._reader.read_since(_OPEN_FILTER, min(self.open_ids) - 1, _NO_LIMIT)
            for call_id in sorted(self.open_ids - {call.id for call in open_calls}):
                self.open_ids.remove(call_id)
                calls += [
                    call
                    for call in self._reader.read_page(None, call_id + 1, 1)
                    if call.id == call_id
                ]
        calls += self._reader.read_since(None, self.newest_id, _NO_LIMIT)
        self.newest_id = max([self.newest_id, *(call.id for call in calls)])
        self.open_ids.update(call.id for call in calls if call.state in OPEN_STATES)
        return [call for call in calls if call.state not in OPEN_STATES]
