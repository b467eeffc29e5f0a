"""The user's decisions on single tabs, which apply again when a tab reconnects."""

from relay.core.model.host import Host
from relay.core.model.source import Source

MAX_OVERRIDES = 1000


class TabOverrides:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.unpaired_tab_ids: list[str] = []
        # By tab id: the room that the tab requested, and the room that the user moved it to.
        self.moved_tabs: dict[str, tuple[str, str]] = {}

    def set_unpaired(self, tab_id: str, is_unpaired: bool) -> None:
        if is_unpaired != (tab_id in self.unpaired_tab_ids):
            other_ids = [other_id for other_id in self.unpaired_tab_ids if other_id != tab_id]
            self.unpaired_tab_ids = (other_ids + [tab_id] * is_unpaired)[-MAX_OVERRIDES:]
            self._host.mark_changed("overrides")

    def set_room(self, tab: Source, room: str) -> None:
        """The user's choice applies until the tab requests another room."""
        moves = [move for move in self.moved_tabs.items() if move[0] != tab.id]
        moves.append((tab.id, (tab.page.requested_room, room)))
        self.moved_tabs = dict(moves[-MAX_OVERRIDES:])
        self._host.mark_changed("overrides")
