"""The consent switches of sources, and of their groups of tools."""

from collections.abc import Iterable
from contextlib import suppress

from relay.core.model.call import Call
from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig
from relay.core.model.source import TAB_ID_PREFIX, Source
from relay.core.policy.matching import matches_arguments, matches_tool_name
from relay.core.registry.source_names import create_unknown_source_error, matches_source
from relay.core.registry.sources import SourceRegistry
from relay.util.errors import UserError
from relay.util.origins import parse_origin

ALL_TOOLS = ""  # the group that stands for the entire source
ALL_SOURCES = "*"
MAX_SWITCHES = 1000


class Consent:
    def __init__(self, host: Host, config: HubConfig, sources: SourceRegistry) -> None:
        self._host, self._config, self._sources = host, config, sources
        # By source name and group, oldest first. The latest that matches a source applies.
        # Only "off" is saved, so that `start_off` applies again after each hub restart.
        self.switches: dict[tuple[str, str], bool] = {}

    def is_on(self, source: Source, group: str = ALL_TOOLS) -> bool:
        for (name, switch_group), is_on in reversed(self.switches.items()):
            if switch_group == group and matches_source(name, source, is_restrictive=not is_on):
                return is_on
        for pattern, options in self._config.settings.sources.items():
            if isinstance(options.start_off, list):
                starts_off = group in options.start_off
            else:
                starts_off = options.start_off and group == ALL_TOOLS
            if starts_off and matches_source(pattern, source, is_restrictive=True):
                return False
        profile = source.profile
        if profile is None:
            return True
        return not (profile.groups[group] if group else profile).start_off

    def find_disabled_group(self, source: Source, groups: Iterable[str]) -> str | None:
        """`ALL_TOOLS` if the source is off, else the first of `groups` that is off, if any."""
        if not self.is_on(source):
            return ALL_TOOLS
        for group in groups:
            if not self.is_on(source, group):
                return group
        return None

    def set_switch(self, name: str, group: str, is_on: bool) -> int:
        """Return the number of known sources that `name` matches.

        `name` is a source's id, or an origin or other name, which covers later tabs too.
        """
        sources = self._sources.list_by_name(name, is_restrictive=not is_on)
        may_match_later = name in self._config.app_profiles or not {":", ".", "*"}.isdisjoint(name)
        if not (sources or may_match_later or (name, group) in self.switches):
            raise create_unknown_source_error(name)
        if group and not any(s.profile and group in s.profile.groups for s in sources):
            raise UserError(f"{name} has no group of tools named {group}.")
        if is_on and not any(source.is_tab and source.id == name for source in sources):
            self._remove_covered_switches(name, group)
        self._store_switch(name, group, is_on)
        return len(sources)

    def inherit_switches(self, tab: Source, closed_tabs: list[Source]) -> None:
        """Closing a tab and opening the app again must not turn its consent back on."""
        closed_ids = {closed_tab.id for closed_tab in closed_tabs}
        for (name, group), is_on in list(self.switches.items()):
            if name in closed_ids and not is_on:
                self._store_switch(tab.id, group, False)

    def apply_off_after_rules(self, call: Call, source: Source) -> None:
        """Some calls, such as a change of workspace, turn the consent of a group off."""
        if not (call.tool and source.profile):
            return
        for name, group in source.profile.groups.items():
            for match in group.off_after:
                is_named = matches_tool_name(match, call.tool.name)
                if is_named and matches_arguments(match, call.arguments):
                    self._store_switch(source.id, name, False)

    def _remove_covered_switches(self, name: str, group: str) -> None:
        """Otherwise they would apply again after a restart, since "on" is not saved."""
        for other_name in [key[0] for key in self.switches if key[1] == group]:
            sources = self._sources.list_by_name(other_name)
            with suppress(UserError):
                sources = sources or [Source("", "tab", parse_origin(other_name))]
            is_covered = sources and all(matches_source(name, source) for source in sources)
            # A wildcard or a profile also matches sources that are not known yet.
            is_pattern = "*" in other_name or other_name.casefold() in self._config.app_profiles
            is_named = name.casefold() in (ALL_SOURCES, other_name.casefold())
            if is_named or (is_covered and not is_pattern):
                del self.switches[other_name, group]

    def _store_switch(self, name: str, group: str, is_on: bool) -> None:
        self.switches.pop((name, group), None)
        # `'*' on` only removes switches, so that `start_off` still applies.
        if not (is_on and name == ALL_SOURCES):
            self.switches[name, group] = is_on
        if len(self.switches) > MAX_SWITCHES:
            self._evict_switch()
        state = "on" if is_on else "off"
        self._host.log_event(name, f"Control of {describe_switch(name, group)} is {state}.")
        self._host.mark_changed("overrides")
        self._host.mark_changed("status")

    def _evict_switch(self) -> None:
        """Remove the oldest switch whose loss cannot turn a known source on."""
        for (name, group), is_on in self.switches.items():
            if is_on or (name.startswith(TAB_ID_PREFIX) and name not in self._sources.by_id):
                del self.switches[name, group]
                return


def describe_switch(source_name: str, group: str) -> str:
    return f"the {group} tools of {source_name}" if group else source_name
