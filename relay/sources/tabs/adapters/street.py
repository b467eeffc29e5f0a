"""The adapter for 3DStreet: JSON-RPC from a tab that does not identify itself."""

from relay.core.model.source import STREET_ADAPTER
from relay.sources.tabs.adapters.base import TabAdapter, TabIdentity
from relay.sources.tabs.tab import Tab


class StreetAdapter(TabAdapter):
    name = STREET_ADAPTER
    default_validation = "lenient"

    def on_open(self) -> None:
        self._identify_page(TabIdentity())

    def on_approved(self, tab: Tab) -> None:
        # A page written for 3dstreet-mcp need respond only to tools/list and tools/call.
        tab.liveness.fallback_method = "tools/list"
        tab.start(("tools",))
