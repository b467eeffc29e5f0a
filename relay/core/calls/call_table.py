"""The open calls, and the only code that changes a call's state."""

from relay.core.model.call import TRANSITIONS, Call, Outcome
from relay.core.model.client import Client, ClientRequest
from relay.core.model.host import Host
from relay.core.model.hub_state import IdGenerator
from relay.protocol import limits
from relay.protocol.hub.records import CallState
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import RelayError

# Past this, changed calls are written to history at once instead of at the next tick.
_MAX_CHANGED_BYTES = 1 << 20
# Shared by finished calls, of which a burst keeps thousands until the next tick.
_NO_PARAMS: Json = {}


class CallTable:
    def __init__(self, host: Host, ids: IdGenerator) -> None:
        self._host, self._ids = host, ids
        self.open: dict[int, Call] = {}
        self.open_bytes = 0
        self.waiting: dict[int, Call] = {}  # queued or held, oldest first
        self.changed: dict[int, Call] = {}  # since the last `pop_changed_calls`
        self._changed_bytes = 0

    def add_call(self, client: Client, request: ClientRequest, params: Json, size: int) -> Call:
        call_id, now = self._ids.generate(), self._host.now()
        request.call_id = call_id
        self.open[call_id] = self.changed[call_id] = call = Call(
            call_id, request.method, params, size, client, request,
            request.protocol, request.capabilities, request.meta, now, now, request.notes,
        )  # fmt: skip
        self.open_bytes += size
        return call

    def enforce_limits(self) -> None:
        """Raise `RelayError` if too many calls or bytes are open."""
        if len(self.open) > limits.MAX_OPEN_CALLS or self.open_bytes > limits.MAX_OPEN_CALL_BYTES:
            raise RelayError(
                "busy",
                f"Not sent: {limits.MAX_OPEN_CALLS:,} calls or {limits.MAX_OPEN_CALL_BYTES >> 20}"
                " MiB of arguments are open already. Wait for some, then try again.",
            )

    def enqueue(self, call: Call, timeout: float | None = None) -> None:
        """Dispatch `call` again whenever sources or policy change, for up to `timeout` seconds."""
        self.waiting[call.id] = call
        if timeout is not None:
            call.deadline = self._host.now() + timeout

    def transition(self, call: Call, state: CallState, message: str = "") -> None:
        assert state in TRANSITIONS[call.state], f"a call cannot go from {call.state} to {state}"
        if state == "held" or call.state == "held":
            self._host.mark_changed("status")
        if state != "held" and state != "queued":
            self.waiting.pop(call.id, None)
        call.state, call.message, call.deadline = state, message, 0.0
        self.changed[call.id] = call

    def set_progress(self, call: Call, progress: float, total: float | None, message: str) -> None:
        call.progress, call.total, call.message = progress, total, message
        self.changed[call.id] = call

    def finish(self, call: Call, state: CallState, message: str, outcome: Outcome) -> None:
        self.transition(call, state, message)
        call.outcome, call.params = outcome, _NO_PARAMS
        if self.open.pop(call.id, None):
            self.open_bytes -= call.size
        self._changed_bytes += call.size + outcome.size
        if self._changed_bytes > _MAX_CHANGED_BYTES:
            self._host.mark_changed("calls")

    def list_held_calls(self) -> list[Call]:
        return [call for call in self.waiting.values() if call.state == "held"]

    def pop_changed_calls(self) -> list[Call]:
        """The hub records these in batches, so that recording does not delay a response."""
        calls, self.changed, self._changed_bytes = list(self.changed.values()), {}, 0
        return calls
