"""Registers the reference library as a source for as long as it has a bundle."""

from relay.core.relay import Relay
from relay.reference.bundles import store
from relay.sources.reference import tools
from relay.sources.reference.source import ReferenceSource
from relay.util.errors import UserError


class ReferenceProvider:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._source = ReferenceSource(relay.host)
        self._bundles: list[store.Bundle] = []

    def reload(self) -> None:
        bundles, errors = store.load_bundles()
        if bundles != self._bundles:
            self._set_bundles(bundles)
        if errors:
            raise UserError(" ".join(errors))

    async def close(self) -> None:
        await self._source.close()

    def _set_bundles(self, bundles: list[store.Bundle]) -> None:
        sources, was_registered = self._relay.sources, bool(self._bundles)
        self._bundles = bundles
        self._source.reopen_library()
        if not bundles:
            sources.remove_source(self._source)
            return
        if not was_registered:
            sources.add_source(self._source)
        bundle_names = [bundle.name for bundle in bundles]
        sources.set_list(self._source, "tools", tools.create_tool_definitions(bundle_names))
        # The descriptions name the bundles, which the user has just changed.
        self._relay.accept_tools(self._source.app)
        sources.set_state(self._source, "ready")
