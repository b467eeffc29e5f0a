"""The adapter for tabrelay's page script: JSON-RPC from a tab with an id, a room and a key."""

from relay import VERSION
from relay.core.model.source import PAGE_SCRIPT_ADAPTER
from relay.protocol import jsonrpc
from relay.sources.tabs.adapters.base import TabAdapter, TabIdentity
from relay.sources.tabs.tab import Tab


class PageScriptAdapter(TabAdapter):
    name = PAGE_SCRIPT_ADAPTER
    subprotocols = ("tabrelay.v1",)

    def on_open(self) -> None:
        if self.handshake.grant.new_key:
            # Edits run in order, so the tab gets its key once the key's hash is on disk.
            self._relay.host.edit_file(lambda: None, lambda _: self._identify_from_query())
        else:
            self._identify_from_query()

    def on_approved(self, tab: Tab) -> None:
        key = self.handshake.grant.new_key
        params = {"version": VERSION, "key": key} if key else {"version": VERSION}
        # Not sent through `tab`, so that a dashboard that shows frames does not see the key.
        self.send_message([jsonrpc.encode_notification("tabrelay/paired", params)])
        tab.start()

    def _identify_from_query(self) -> None:
        if self.transport.is_open:
            query = self.handshake.query
            self._identify_page(TabIdentity(query.get("tab"), query.get("room", "")))
