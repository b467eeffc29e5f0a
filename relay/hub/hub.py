"""Creates the hub's components, runs their tick, and shuts them down in order."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from relay.config.apps import load_app_profiles
from relay.core.relay import Relay
from relay.hub.acceptor import ConnectionAcceptor
from relay.hub.call_recorder import CallRecorder
from relay.hub.command_handlers import HubServices
from relay.hub.event_publisher import EventPublisher
from relay.hub.host import HubHost
from relay.hub.lifetime import HubLifetime
from relay.hub.persistence import Persistence
from relay.hub.result_files import ResultFiles
from relay.hub_client.heartbeat import HEARTBEAT_SECONDS, write_heartbeat
from relay.net.connection_limiter import ConnectionLimiter
from relay.net.write_batcher import WriteBatcher
from relay.protocol.hub.handshake import HubAddress, get_address_path
from relay.sources.tabs.listeners import TabListeners
from relay.sources.tabs.manager import TabManager
from relay.storage.history.files import read_last_call_id
from relay.util import system
from relay.util.paths import get_port_directory, is_accessible

TICK_SECONDS = 0.1
# Lets the last frames be written before the process exits.
_EXIT_DELAY_SECONDS = 0.02


class Hub:
    """Create it within the running event loop."""

    def __init__(self, port: int, address: HubAddress) -> None:
        self._port = port
        self._host = host = HubHost()
        self._relay = relay = Relay(host, port, load_app_profiles())
        self._limiter, batcher = ConnectionLimiter(), WriteBatcher()
        self._lifetime = HubLifetime(host, relay.config, relay.calls)
        self._tabs = TabManager(relay)
        self._listeners = TabListeners(relay, self._tabs, self._limiter, batcher)
        self._persistence = Persistence(relay, host, self._apply_reloaded_files)
        self._recorder = CallRecorder(relay)
        self._publisher = EventPublisher(relay, host, self._recorder)
        relay.results.archive = self._result_files = ResultFiles(relay, self._recorder)
        services = HubServices(
            relay, self._lifetime, self._persistence, self._recorder, self._publisher,
            self._tabs, self._listeners,
        )  # fmt: skip
        self._acceptor = ConnectionAcceptor(address, services, self._limiter, batcher)
        self._heartbeat_at = host.now()
        host.change_callbacks["calls"] = self._record_changed_calls

    async def run(self, listener: socket.socket, on_started: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        system.add_termination_handler(loop, self._lifetime.request_stop)
        self._persistence.load_files()
        last_retained_id = self._result_files.restore_calls(self._relay.results.restore_call)
        self._relay.ids.skip_past(max(last_retained_id, read_last_call_id(self._port)))
        await self._listeners.update_listeners()
        serve = loop.create_server if listener.family == socket.AF_INET else loop.create_unix_server
        server = await serve(self._acceptor.create_connection, sock=listener, backlog=512)
        on_started()
        while not self._lifetime.should_exit():
            await asyncio.sleep(TICK_SECONDS)
            try:
                await self._tick()
            except Exception as error:
                self._host.log_exception(error)
        with suppress(OSError):
            get_address_path(self._port).unlink()
        server.close()
        await self._shut_down()

    async def _tick(self) -> None:
        self._write_heartbeat()
        self._relay.tick()
        self._persistence.tick()
        self._tabs.disconnect_untrusted_tabs()
        self._record_changed_calls()
        self._publisher.tick()
        await self._listeners.update_listeners()

    def _write_heartbeat(self) -> None:
        if (now := self._host.now()) - self._heartbeat_at >= HEARTBEAT_SECONDS:
            self._heartbeat_at = now
            # `HubLifetime` handles a missing address file.
            with suppress(OSError):
                write_heartbeat(self._port)

    def _record_changed_calls(self) -> None:
        self._host.consume_change("calls")
        self._recorder.record_changed_calls()

    def _apply_reloaded_files(self) -> None:
        self._tabs.disconnect_untrusted_tabs()
        self._relay.remove_revoked_tabs()
        for client in self._relay.clients.by_id.values():
            client.update_profile()
        self._recorder.history.apply_settings(self._relay.config.settings.history)

    async def _shut_down(self) -> None:
        self._lifetime.request_stop()
        self._listeners.stop_accepting()
        self._relay.finish_open_calls()
        # Saving would recreate a directory that the user has deleted.
        should_save = is_accessible(get_port_directory(self._port))
        if should_save:
            self._persistence.close()
            self._record_changed_calls()
            await self._result_files.close()
        for connection in list(self._limiter.connections):
            connection.close_for_shutdown()
        await self._persistence.providers.close()
        if should_save:
            self._recorder.history.close()
        await asyncio.sleep(_EXIT_DELAY_SECONDS)


def run_hub(
    port: int, listener: socket.socket, address: HubAddress, on_started: Callable[[], None]
) -> None:
    async def create_and_run() -> None:
        await Hub(port, address).run(listener, on_started)

    system.new_event_loop().run_until_complete(create_and_run())
