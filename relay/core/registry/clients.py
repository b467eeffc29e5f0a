"""The clients that are attached to the hub."""

from relay.core.model.client import Client
from relay.core.model.host import Host


class ClientRegistry:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.by_id: dict[str, Client] = {}  # oldest first

    def add_client(self, client: Client) -> None:
        self.by_id[client.id] = client
        client.attached_at = self._host.wall_time()
        self._host.mark_changed("status")

    def remove_client(self, client: Client) -> bool:
        """Return whether `client` was attached."""
        self._host.mark_changed("status")
        return self.by_id.pop(client.id, None) is not None

    def notify_lists_changed(self, room: str | None, *families: str) -> None:
        """Notify the clients in `room`, or all clients if it is None."""
        for family in dict.fromkeys(families):
            for client in self.by_id.values():
                if room in (client.room, None):
                    client.notify_list_changed(family)
