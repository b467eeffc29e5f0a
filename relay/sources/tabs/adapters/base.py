"""The interface between a tab's WebSocket and its `Tab`."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

from relay.config.settings import ValidationMode
from relay.core.pairing.authorization import PairingGrant
from relay.core.relay import Relay
from relay.protocol.raw_json import Chunk
from relay.sources.tabs.tab import Tab


class TabTransport(Protocol):
    is_open: bool

    def send_message(self, chunks: list[Chunk]) -> None: ...

    def close_with_code(self, code: int, reason: str, cause: str = "") -> None:
        """`cause` completes "The call was sent, but …" for the calls that are open."""


class TabHandshake(NamedTuple):
    origin: str | None
    query: dict[str, str]
    grant: PairingGrant
    local_address: tuple[str, int]


class TabIdentity(NamedTuple):
    """What a page states about itself. Without a `page_key`, its origin can have only one tab."""

    page_key: str | None = None
    room: str = ""
    claimed_origin: str | None = None


class TabAdapter:
    name: ClassVar[str]
    # The page must offer one of these, and its first match is selected. If empty, it offers none.
    subprotocols: ClassVar[tuple[str, ...]] = ()
    rejected_subprotocols: ClassVar[tuple[str, ...]] = ()
    # Whether its socket may belong to a shared script host instead of the page.
    may_be_embedded: ClassVar[bool] = False
    # Whether its pages reconnect after any close code, also when unpaired or replaced.
    always_reconnects: ClassVar[bool] = False
    # Whether its tool lists lose `destructiveHint`.
    drops_hints: ClassVar[bool] = False
    default_validation: ClassVar[ValidationMode] = "strict"

    def __init__(
        self,
        relay: Relay,
        transport: TabTransport,
        handshake: TabHandshake,
        on_identified: Callable[["TabAdapter", TabIdentity], None],
    ) -> None:
        """`on_identified` sets `tab`, or closes `transport` if the tab is rejected."""
        self.transport, self.handshake = transport, handshake
        self._relay, self._on_identified = relay, on_identified
        self.tab: Tab | None = None

    def on_open(self) -> None:
        """The handshake is complete. The page must be identified within its timeout."""
        raise NotImplementedError

    def on_approved(self, tab: Tab) -> None:
        """The tab may be used: call `tab.start`."""
        raise NotImplementedError

    def handle_message(self, data: bytes) -> None:
        """Handle one message from the page."""
        if self.tab:
            self.tab.handle_message(data)

    def send_message(self, chunks: list[Chunk]) -> None:
        """Handle one JSON-RPC message from the hub."""
        self.transport.send_message(chunks)

    def _identify_page(self, identity: TabIdentity) -> None:
        self._on_identified(self, identity)
