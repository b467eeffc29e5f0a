"""The state that belongs to the hub as a whole: configuration, errors and id generation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from relay.config.app_profile import AppProfile
from relay.config.client_profile import ClientProfile
from relay.config.settings import Settings
from relay.core.model.host import Host

# The topic of the error that explains why the port for tabs is not open.
PORT_TOPIC = "port"
# Covers the ids that a hub gave to internal requests after its last call.
_ID_MARGIN = 1_000_000


@dataclass
class HubConfig:
    port: int
    app_profiles: dict[str, AppProfile]
    settings: Settings = field(default_factory=Settings)
    # Set while config.toml is invalid and no earlier version of it has been loaded.
    settings_error: str | None = None

    def get_detach_timeout(self, profile: ClientProfile) -> float:
        """The seconds after which an open call returns `still-running`."""
        return profile.detach_after or self.settings.calls.detach_after

    def find_app_profile(self, origin: str) -> AppProfile | None:
        profiles = self.app_profiles.values()
        return next((profile for profile in profiles if origin in profile.origins), None)


class HubHealth:
    """The errors that the status shows, and whether tabs can connect."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.is_listening = False
        self.errors: dict[str, str] = {}  # by topic

    @property
    def port_error(self) -> str:
        return self.errors.get(PORT_TOPIC, "")

    def set_listening(self, is_listening: bool) -> None:
        if is_listening != self.is_listening:
            self.is_listening = is_listening
            self._host.mark_changed("status")

    def set_error(self, topic: str, message: str | None) -> None:
        """Show `message` in the status until `topic` is set to None."""
        if message == self.errors.get(topic):
            return
        if message is None:
            del self.errors[topic]
        else:
            self.errors[topic] = message
            self._host.log_event("", message)
        self._host.mark_changed("status")


class IdGenerator:
    """Generates the ids of calls, clients and requests, which are unique across hub restarts.

    A tab may respond to a previous hub's request on the next hub's socket. Ids therefore start at
    the time in microseconds, which a JavaScript number still represents exactly.
    """

    def __init__(self, wall_time: float) -> None:
        self.generate: Callable[[], int] = count(int(wall_time * 1e6)).__next__

    def skip_past(self, last_id: int) -> None:
        """Generate only ids above a previous hub's `last_id`, even if the clock was set back."""
        if (next_id := self.generate()) <= last_id:
            next_id = last_id + _ID_MARGIN
        self.generate = count(next_id).__next__
