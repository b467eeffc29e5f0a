"""Which adapters each of the ports for tabs accepts."""

from typing import NamedTuple

from relay.core.pairing.authorization import PairingRejectedError
from relay.sources.tabs.adapters.base import TabAdapter
from relay.sources.tabs.adapters.local_relay import LocalRelayAdapter
from relay.sources.tabs.adapters.page_script import PageScriptAdapter
from relay.sources.tabs.adapters.street import StreetAdapter
from relay.sources.tabs.adapters.xrblocks import XrBlocksAdapter


class ListenerConfig(NamedTuple):
    adapter_types: tuple[type[TabAdapter], ...]
    is_local: bool = True

    def select_adapter(self, subprotocols: list[str]) -> tuple[type[TabAdapter], str | None]:
        """The adapter and subprotocol for a page that offers `subprotocols`."""
        for adapter_type in self.adapter_types:
            supported = adapter_type.subprotocols
            selected = next((name for name in subprotocols if name in supported), None)
            is_match = selected or not (subprotocols or supported)
            if is_match and {*subprotocols}.isdisjoint(adapter_type.rejected_subprotocols):
                return adapter_type, selected
        raise PairingRejectedError("tabrelay does not support that subprotocol on this port.")


MAIN_LISTENER = ListenerConfig((PageScriptAdapter, StreetAdapter))
NETWORK_LISTENER = ListenerConfig((PageScriptAdapter,), is_local=False)
# For each key of `[listen]`: its listener, and the ports that its pages try.
OPTIONAL_LISTENERS = {
    "webmcp_local_relay": (ListenerConfig((LocalRelayAdapter,)), range(9333, 9349)),
    "xrblocks": (ListenerConfig((XrBlocksAdapter,)), range(8791, 8792)),
}
