"""Probes whether a source's code still runs. A frozen tab still responds to WebSocket pings."""

from collections.abc import Callable

from relay.sources.rpc.lister import RequestSender

PROBE_INTERVAL_SECONDS = 2.0


class LivenessProbe:
    def __init__(
        self,
        now: Callable[[], float],
        send_request: RequestSender,
        discard_request: Callable[[int], object],
        on_round_trip: Callable[[float], None],
    ) -> None:
        """`on_round_trip` gets the seconds that a probe took."""
        self._now, self._on_round_trip = now, on_round_trip
        self._send_request, self._discard_request = send_request, discard_request
        self._method: str | None = None
        self.last_message_at = 0.0
        # Set for each message from the source, which is cheaper than reading the clock.
        self.has_new_message = False
        # For a source that ignores the probe: a method to which it is known to respond.
        self.fallback_method: str | None = None
        self.stop()

    @property
    def is_started(self) -> bool:
        return self._method is not None

    def start(self, method: str | None) -> None:
        """With `method` None, the source is never probed."""
        self.stop()
        self._method = method
        self._send_probe(self._now())

    def stop(self) -> None:
        self._method = None
        self._is_method_confirmed = False
        self._pending_id: int | None = None
        self._sent_at = 0.0

    def poll_activity(self, now: float) -> bool:
        """Return whether the source has sent a message since the last poll."""
        has_new_message, self.has_new_message = self.has_new_message, False
        if has_new_message:
            self.last_message_at = now
        return has_new_message

    def poll_probe(self, now: float, *, is_ready: bool) -> bool:
        """Send a probe if one is due, and return whether the previous one is overdue instead."""
        if now - self._sent_at < PROBE_INTERVAL_SECONDS:
            return False
        if self._pending_id is not None:
            if self.fallback_method and not self._is_method_confirmed and is_ready:
                self._method, self._is_method_confirmed = self.fallback_method, True
            # If the source has sent other messages since, the probe or its response was lost.
            elif self.last_message_at <= self._sent_at + PROBE_INTERVAL_SECONDS:
                return True
        self._send_probe(now)
        return False

    def _send_probe(self, now: float) -> None:
        if self._method is None:
            return

        def on_response(*_: object) -> None:
            if self._method and self._sent_at == now:
                self._pending_id, self._is_method_confirmed = None, True
                self._on_round_trip(self._now() - now)

        # Time during which the hub itself was suspended does not count against the source.
        self.last_message_at = max(self.last_message_at, now - PROBE_INTERVAL_SECONDS)
        self._sent_at = now
        if self._pending_id is not None:
            self._discard_request(self._pending_id)
        self._pending_id = self._send_request(self._method, {}, on_response)
