"""The type of an app profile. Attribute names are the keys of its TOML file."""

from typing import Any, Literal

from relay.config.settings import CallPattern, ConfigSection, Rule, ValidationMode


class ToolGroup(ConfigSection, frozen=True):
    """Tools that share one consent setting. A call that matches `off_after` revokes consent."""

    tools: list[str]
    start_off: bool = False
    off_after: list[CallPattern] = []


class ProfileRule(Rule, frozen=True):
    # For an app that is both a tab and a server, whose tools are unrelated.
    source_kind: Literal["tab", "server"] | None = None
    # If false, the rule is skipped for a tool that is annotated as destructive.
    overrides_destructive_hint: bool = False


class AppProfile(ConfigSection, frozen=True):
    name: str
    title: str
    # Tabs from these origins pair without approval. The pairing link uses the first origin.
    origins: list[str] = []
    # Any app may use a loopback origin, so a tab from one must also list all of these tools.
    signature_tools: list[str] = []
    # A template with {origin} and {port}.
    link: str | None = None
    # The `serverInfo.name` values that identify the app's MCP servers.
    servers: list[str] = []
    # The first rule that matches a call determines its effect.
    rules: list[ProfileRule] = []
    # Writes that only add, which MCP calls `destructiveHint: false`.
    additive_tools: list[str] = []
    start_off: bool = False
    # None selects the default for the source kind.
    validation: ValidationMode | None = None
    groups: dict[str, ToolGroup] = {}
    # A static tool list, for a page whose protocol cannot list tools.
    tools: list[dict[str, Any]] = []
