"""Converts a retained call to and from its form on disk."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from relay.core.model.call import Call, Outcome
from relay.core.model.client import Client
from relay.core.model.host import Host
from relay.core.model.source import Source
from relay.protocol import jsonrpc
from relay.protocol.hub.records import OPEN_STATES
from relay.protocol.relay_errors import create_outcome_unknown
from relay.storage.history.entry import HistoryEntry, redact_entry
from relay.storage.history.redaction import Redactor
from relay.storage.retained_results import StoredCall
from relay.util.errors import UserError

_REDACTION_NOTE = (
    "this result was restored from disk, where secret arguments are masked."
    " An `offset` from before the hub restarted no longer applies, so read from offset 0"
)


def create_stored_call(call: Call, host: Host) -> StoredCall:
    return StoredCall(
        call_id=call.id,
        request_id=call.request_id or call.id,
        started_at=host.wall_time() - (host.now() - call.started_at),
        saved_at=host.wall_time(),
        client_name=call.client.name,
        room=call.client.room,
        is_read_only=call.client.is_read_only,
        token_id=call.client.token_id,
        source_id=call.source.id if call.source else "",
        app=call.source.app if call.source else "",
        method=call.method,
        name=call.name,
        effect=call.effect,
        state=call.state,
        code=call.outcome.error_code if call.outcome else "",
        message=call.message,
        was_sent=call.send_count > 0,
        notes=call.notes,
        error=call.outcome.error if call.outcome else None,
        result_size=call.result_size,
    )


def redact_stored_call(stored: StoredCall, entry: HistoryEntry, redactor: Redactor) -> Any:
    """Mask secret arguments in `stored` in place, as in history, and return the masked result."""
    # Notes may quote arguments, so they are redacted along with the error.
    redacted = redact_entry(replace(entry, error=[stored.error, stored.notes]), redactor)
    stored.error, notes = redacted.error or (None, ())
    stored.name, stored.message = redacted.record.tool, redacted.record.message
    stored.notes = (*notes, *[_REDACTION_NOTE] * (redacted.result is not entry.result))
    return redacted.result


def restore_call(stored: StoredCall, host: Host, port: int) -> Call:
    now = host.now()
    started_at = now - (host.wall_time() - stored.started_at)
    outcome = Outcome(now, None, stored.error, stored.result_size, stored.code)
    call = Call(
        id=stored.call_id,
        method=stored.method,
        params={},
        size=0,
        client=Client(
            "", "stdio", stored.client_name, stored.room, stored.is_read_only, stored.token_id
        ),
        client_request=None,
        protocol="",
        capabilities={},
        meta={},
        started_at=started_at,
        request_received_at=started_at,
        notes=stored.notes,
        name=stored.name,
        is_restored=True,
        source=Source(stored.source_id, "tab", stored.app),
        effect=stored.effect,
        request_id=stored.request_id,
        send_count=int(stored.was_sent),
        state=stored.state,
        message=stored.message,
        outcome=outcome,
    )
    # A call that was saved while it waited may have been sent afterwards.
    if stored.state in (*OPEN_STATES, "unknown"):
        error = create_outcome_unknown(call.id, "its connection or tabrelay's hub ended")
        call.state, call.message, outcome.error_code = "unknown", str(error), error.code
        outcome.result, outcome.error = error.create_response(call.method)
        _load_arguments(call, port)
    return call


def _load_arguments(call: Call, port: int) -> None:
    """A late response rewrites the call's row in history, which shows its arguments."""
    # It imports sqlite3, which would delay every start of the hub.
    from relay.storage.history.reader import HistoryReader

    with suppress(UserError):
        if body := HistoryReader(port).read_body(call.id):
            call.arguments, call.size = jsonrpc.decode_raw(body.arguments), len(body.arguments)
