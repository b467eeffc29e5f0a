"""The relay_result calls that wait for the outcome of another call."""

from functools import partial
from typing import NamedTuple

from relay.core.calls.finisher import CallFinisher
from relay.core.calls.responder import create_still_running_error
from relay.core.calls.result_store import ResultStore
from relay.core.model.call import Call
from relay.core.model.hub_state import HubConfig
from relay.protocol.hub.records import OPEN_STATES
from relay.protocol.relay_errors import RelayError

DEFAULT_WAIT_SECONDS = 20.0


class _Wait(NamedTuple):
    call: Call
    waiter: Call
    deadline: float


class ResultWaiters:
    def __init__(self, config: HubConfig, results: ResultStore, finisher: CallFinisher) -> None:
        self._config, self._results, self._finisher = config, results, finisher
        self._waits: dict[int, list[_Wait]] = {}  # by the id of the awaited call

    def fetch_result(
        self, waiter: Call, call_id: int, wait_seconds: float | None, should_cancel: bool
    ) -> None:
        """Finish `waiter` now or when its wait ends. Raises `RelayError` if it has no access."""
        client, call = waiter.client, self._results.find_call(call_id)
        if call is None or call is waiter or not client.can_access_calls_of(call.client):
            raise _create_not_found_error(call_id)
        if should_cancel:
            if client.is_read_only and call.client is not client:
                raise RelayError("read-only", "A read-only client can cancel only its own calls.")
            self._finisher.cancel(call, f"{client.name} cancelled it.")
        if wait_seconds is None:
            wait_seconds = DEFAULT_WAIT_SECONDS if call.state in OPEN_STATES else 0
        if call.outcome and not call.outcome.is_loaded:
            self._results.archive.load_result(call, partial(self._finish_waiter, call, waiter))
        elif wait_seconds <= 0 or call.state not in (*OPEN_STATES, "unknown"):
            self._finish_waiter(call, waiter)
        else:
            # The wait ends just before the waiter itself would be detached.
            max_seconds = self._config.get_detach_timeout(client.profile) * 0.9
            deadline = waiter.request_received_at + min(wait_seconds, max_seconds)
            self._results.track_call(call)
            self._waits.setdefault(call_id, []).append(_Wait(call, waiter, deadline))

    def list_waiters(self, call: Call) -> list[Call]:
        return [wait.waiter for wait in self._waits.get(call.id, ())]

    def on_call_finished(self, call: Call) -> None:
        for wait in self._waits.pop(call.id, ()):
            self._finish_waiter(call, wait.waiter)

    def tick(self, now: float) -> None:
        waits_by_call, self._waits = self._waits, {}
        expired_waits = []
        for call_id, waits in waits_by_call.items():
            for wait in waits:
                if now < wait.deadline and wait.waiter.state == "running":
                    self._waits.setdefault(call_id, []).append(wait)
                else:
                    expired_waits.append(wait)
        for wait in expired_waits:
            self._finish_waiter(wait.call, wait.waiter)

    def _finish_waiter(self, call: Call, waiter: Call) -> None:
        if waiter.state != "running":
            return
        if call.outcome is None:
            self._finisher.reject(waiter, create_still_running_error(call), "ok")
        elif call.outcome.is_loaded:
            self._finisher.finish_with_outcome_of(waiter, call)
        else:
            self._finisher.reject(waiter, _create_not_found_error(call.id), "failed")


def _create_not_found_error(call_id: int) -> RelayError:
    return RelayError(
        "not-found",
        f"No result is retained for call {call_id}: it has expired, or was never this client's."
        " Check the app's state before you repeat a write.",
    )
