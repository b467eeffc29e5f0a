"""A room isolates a group of clients and tabs from the others. "" is the default room."""

from typing import NamedTuple

from relay.util.errors import UserError

MAX_ROOM_NAME_LENGTH = 64


def validate_room_name(name: str) -> str:
    if len(name) > MAX_ROOM_NAME_LENGTH or not name.isprintable():
        raise UserError(f"A room name must be at most {MAX_ROOM_NAME_LENGTH} printable characters.")
    return name


class Scope(NamedTuple):
    """Determines the sources that a client can access. Each scope has a separate catalog."""

    room: str = ""
    # A token for a named room cannot access servers that were added without a room.
    is_confined: bool = False

    @property
    def key(self) -> str:
        """Identifies the scope in catalog.json. No room name contains a tab character."""
        return self.room + "\ttoken" * self.is_confined
