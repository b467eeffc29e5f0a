"""Synchronizes the hub's servers with servers.json."""

import asyncio

from relay.core.relay import Relay
from relay.sources.servers.supervisor import Supervisor
from relay.storage.servers import load_servers


class ServerProvider:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._supervisors: dict[str, Supervisor] = {}
        # The latest task for each name, which may be that of a server that is shutting down.
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def reload(self) -> None:
        """If the file cannot be read, raise `UserError` and leave the servers unchanged."""
        servers, sources = load_servers(), self._relay.sources
        for name, supervisor in list(self._supervisors.items()):
            if servers.get(name) != supervisor.server:
                change = "restarted" if name in servers else "removed"
                self._supervisors.pop(name).stop(f"the server {name} was {change}")
        for source in list(sources.by_id.values()):
            if source.is_server and source.app not in servers:
                sources.remove_source(source)
        self._tasks = {name: task for name, task in self._tasks.items() if not task.done()}
        for name, server in servers.items():
            if name not in self._supervisors:
                self._supervisors[name] = Supervisor(
                    self._relay, name, server, self._tasks.get(name)
                )
                self._tasks[name] = self._supervisors[name].task

    async def close(self) -> None:
        while self._supervisors:
            self._supervisors.popitem()[1].stop("the hub stopped")
        await asyncio.gather(*self._tasks.values())
