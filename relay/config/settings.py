"""The types of config.toml. Attribute names are the keys of that file."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

Effect = Literal["read", "view", "write", "destructive"]
Decision = Literal["allow", "ask", "deny"]
PolicyMode = Literal["allow", "ask"]
ConfirmBy = Literal["user", "client"]
ValidationMode = Literal["strict", "lenient", "off"]
Seconds = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(gt=0)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Scalar = str | int | float | bool


class ConfigSection(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Rejects unknown keys, because ignoring a misspelled one could weaken the policy."""


class CallPattern(ConfigSection, frozen=True):
    """Selects calls. `tool` is a glob pattern for the name of a tool, prompt or resource."""

    tool: str | list[str]
    when: dict[str, Scalar | list[Scalar]] = {}
    without: list[str] = []

    @property
    def has_conditions(self) -> bool:
        return bool(self.when or self.without)


class Rule(CallPattern, frozen=True):
    source: str | None = None
    effect: Effect | None = None
    decision: Decision | None = None
    confirm: bool | None = None  # overrides `policy.confirm`

    def __post_init__(self) -> None:
        if self.effect is None and self.decision is None and self.confirm is None:
            raise ValueError("A rule needs an `effect`, a `decision` or `confirm`")

    @property
    def is_restrictive(self) -> bool:
        """Whether the rule only restricts calls, so that matching too many of them is safe."""
        return self.decision == "deny" or (
            self.effect in (None, "destructive")
            and self.decision != "allow"
            and self.confirm is not False
        )


RULE_KEYS = ("effect", "decision", "confirm")


class RuleWarning(msgspec.Struct, frozen=True):
    """A rule or setting that matches nothing."""

    message: str
    # The rule is a restriction that matches no source in use, so the intended calls still run.
    is_unsafe: bool


class PolicySettings(ConfigSection, frozen=True):
    mode: PolicyMode = "allow"
    confirm: bool = True
    confirm_by: ConfirmBy = "user"


class CallSettings(ConfigSection, frozen=True):
    detach_after: Seconds = 50
    wait_for_tab: Seconds = 30
    wait_for_approval: Seconds = 600
    unresponsive_after: Seconds = 15
    keep_results: Seconds = 1800


class HubSettings(ConfigSection, frozen=True):
    # Slightly under a minute, so that the process has exited after 60 seconds.
    exit_after: Seconds = 58


class HistorySettings(ConfigSection, frozen=True):
    enabled: bool = True
    max_calls: Count = 100_000
    max_megabytes: Count = 256
    max_days: Seconds = 30
    store_secrets: bool = False


class DashboardSettings(ConfigSection, frozen=True):
    theme: str | None = None


class ListenSettings(ConfigSection, frozen=True):
    """Ports for pages written for other relays: true for the default port, or a port number."""

    webmcp_local_relay: bool | Port = False
    xrblocks: bool | Port = False


class SourceSettings(ConfigSection, frozen=True):
    start_off: bool | list[str] = False
    validation: ValidationMode | None = None
    # Whether this source has priority for a name or URI that another source also lists.
    prefer: bool = False


class Settings(ConfigSection, frozen=True):
    policy: PolicySettings = field(default_factory=PolicySettings)
    rules: list[Rule] = []
    calls: CallSettings = field(default_factory=CallSettings)
    hub: HubSettings = field(default_factory=HubSettings)
    history: HistorySettings = field(default_factory=HistorySettings)
    dashboard: DashboardSettings = field(default_factory=DashboardSettings)
    listen: ListenSettings = field(default_factory=ListenSettings)
    sources: dict[str, SourceSettings] = {}
    # Overrides for fields of `ClientProfile`, by profile name.
    clients: dict[str, dict[str, Any]] = {}
