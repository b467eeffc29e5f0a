"""Decides when the hub exits."""

from relay.core.calls.call_table import CallTable
from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig
from relay.protocol.hub.handshake import get_address_path
from relay.util.paths import is_accessible

# How long a hub that is replaced by a newer version lets running calls finish.
DRAIN_TIMEOUT_SECONDS = 5.0


class HubLifetime:
    def __init__(self, host: Host, config: HubConfig, calls: CallTable) -> None:
        self._host, self._config, self._calls = host, config, calls
        self.is_stopping = False
        # The connections of proxies, dashboards and commands. A tab does not keep the hub running.
        self.connection_count = 0
        self._stop_deadline = self._last_used_at = host.now()

    def add_connection(self) -> None:
        self.connection_count += 1

    def remove_connection(self) -> None:
        self.connection_count -= 1
        self._last_used_at = self._host.now()

    def request_stop(self, *, drain_calls: bool = False) -> None:
        if not self.is_stopping:
            self.is_stopping = True
            self._stop_deadline = self._host.now() + DRAIN_TIMEOUT_SECONDS * drain_calls

    def should_exit(self) -> bool:
        now, open_calls = self._host.now(), self._calls.open
        if self.is_stopping:
            is_running = any(call.state == "running" for call in open_calls.values())
            return now >= self._stop_deadline or not is_running
        # A hub whose directory was deleted cannot be found, and only occupies the port.
        if not is_accessible(get_address_path(self._config.port)):
            return True
        # A call that returned `still-running` continues without its client.
        if open_calls:
            self._last_used_at = now
        idle_seconds = now - self._last_used_at
        return not self.connection_count and idle_seconds > self._config.settings.hub.exit_after
