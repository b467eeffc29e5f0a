"""Synchronizes switches.json with the core. A file that cannot be read turns everything off."""

from relay.core.policy.consent import ALL_SOURCES, ALL_TOOLS
from relay.core.relay import Relay
from relay.hub.host import HubHost
from relay.storage import json_files
from relay.storage.policy_overrides import (
    PolicyOverrides,
    get_overrides_path,
    load_overrides,
    save_overrides,
)
from relay.util.errors import UserError

# Matches every source as ALL_SOURCES does, but is distinct from the user's own switch for that.
_ALL_SOURCES_UNTIL_READ = "**"
_LOAD_TOPIC, _SAVE_TOPIC = "switches load", "switches save"


class OverridesFile:
    def __init__(self, relay: Relay, host: HubHost) -> None:
        self._relay, self._host, self._port = relay, host, relay.config.port
        self._loss_cause = ""
        # Set while the file is unreadable but may be intact, so that it must not be replaced.
        self._read_error = ""
        self._was_read_only_set = False
        self._is_dirty = False

    @property
    def save_error(self) -> str | None:
        """Why the latest change is not on disk."""
        return self._relay.health.errors.get(_SAVE_TOPIC)

    def set_read_only(self, is_on: bool) -> None:
        self._was_read_only_set = True
        self._relay.set_read_only(is_on)
        # It may be on already because of a failed read, and not be in the file.
        self._host.mark_changed("overrides")

    def load(self) -> None:
        was_unreadable = bool(self._read_error)
        try:
            overrides = load_overrides(self._port)
        except json_files.DamagedFileError as error:
            cause = f"{error.summary} {json_files.back_up_damaged(get_overrides_path(self._port))}"
            overrides = _create_restrictive_overrides(ALL_SOURCES, cause)
            self._is_dirty = True
        except UserError as error:
            self._read_error = str(error)
            if not was_unreadable:
                self._apply_overrides(_create_restrictive_overrides(_ALL_SOURCES_UNTIL_READ))
            self._report_loss()
            return
        self._relay.consent.switches.pop((_ALL_SOURCES_UNTIL_READ, ALL_TOOLS), None)
        self._read_error = ""
        self._apply_overrides(overrides)
        self._report_loss()

    def synchronize(self) -> None:
        """Save what has changed. Repeating it retries a failed read or save."""
        self._is_dirty |= self._host.consume_change("overrides")
        if self._read_error:
            self.load()
        if not self._is_dirty:
            return
        self._report_loss()
        try:
            if self._read_error:
                raise UserError(self._read_error)
            save_overrides(self._port, self._create_snapshot())
        except UserError as error:
            message = f"The switches apply for now, but are not saved: {error}"
            self._relay.health.set_error(_SAVE_TOPIC, f"{message} tabrelay keeps trying.")
        else:
            self._is_dirty = False
            self._relay.health.set_error(_SAVE_TOPIC, None)

    def _apply_overrides(self, stored: PolicyOverrides) -> None:
        """What the user has chosen since the hub started takes precedence."""
        consent, tabs = self._relay.consent, self._relay.tab_overrides
        self._loss_cause = stored.loss_cause
        if not self._was_read_only_set:
            self._relay.policy.is_read_only = stored.read_only
        stored_keys = [
            (name, group) for name, groups in stored.disabled_groups.items() for group in groups
        ]
        stored_switches = {key: False for key in stored_keys if key not in consent.switches}
        consent.switches = stored_switches | consent.switches
        tabs.unpaired_tab_ids = stored.unpaired_tab_ids + tabs.unpaired_tab_ids
        tabs.moved_tabs = stored.moved_tabs | tabs.moved_tabs
        self._relay.refresh_policy()

    def _create_snapshot(self) -> PolicyOverrides:
        disabled_groups: dict[str, list[str]] = {}
        for (name, group), is_on in self._relay.consent.switches.items():
            if not is_on:
                disabled_groups.setdefault(name, []).append(group)
        return PolicyOverrides(
            read_only=self._relay.policy.is_read_only,
            disabled_groups=disabled_groups,
            unpaired_tab_ids=self._relay.tab_overrides.unpaired_tab_ids,
            moved_tabs=self._relay.tab_overrides.moved_tabs,
            loss_cause=self._loss_cause,
        )

    def _report_loss(self) -> None:
        if self._relay.consent.switches.get((ALL_SOURCES, ALL_TOOLS), True):
            self._loss_cause = ""
        message = None
        if self._read_error:
            message = (
                f"{self._read_error} Until it can be read, read-only is on and every source is off."
            )
        elif self._loss_cause:
            message = (
                f"{self._loss_cause} Read-only was turned on and every source off, in case they"
                " were. To undo that, run `tabrelay read-only off` and `tabrelay consent '*' on`."
            )
        self._relay.health.set_error(_LOAD_TOPIC, message)


def _create_restrictive_overrides(source_pattern: str, loss_cause: str = "") -> PolicyOverrides:
    return PolicyOverrides(
        read_only=True, disabled_groups={source_pattern: [ALL_TOOLS]}, loss_cause=loss_cause
    )
