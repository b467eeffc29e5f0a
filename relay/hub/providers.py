"""The sources that the user has added. Their code is imported only once there is one."""

from collections.abc import Callable
from typing import Protocol

from relay.core.relay import Relay
from relay.util.paths import read_file_stamp


class SourceProvider(Protocol):
    def reload(self) -> None:
        """Add and remove sources to match what is stored. Called at start, and on any change."""

    async def close(self) -> None: ...


def _create_server_provider(relay: Relay) -> SourceProvider:
    from relay.sources.servers.provider import ServerProvider

    return ServerProvider(relay)


def _create_reference_provider(relay: Relay) -> SourceProvider:
    from relay.sources.reference.provider import ReferenceProvider

    return ReferenceProvider(relay)


# By the name of the file or directory in tabrelay's home that configures the provider.
PROVIDER_FACTORIES: dict[str, Callable[[Relay], SourceProvider]] = {
    "servers.json": _create_server_provider,
    "reference": _create_reference_provider,
}


class SourceProviders:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._providers: dict[str, SourceProvider] = {}

    def reload_provider(self, name: str) -> None:
        if name not in self._providers and read_file_stamp(name):
            self._providers[name] = PROVIDER_FACTORIES[name](self._relay)
        if name in self._providers:
            self._providers[name].reload()

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()
