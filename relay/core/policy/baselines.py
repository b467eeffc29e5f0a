"""The definition of each app's tools when the user last accepted it."""

from msgspec import Struct, field

from relay.config.settings import Effect
from relay.core.model.effects import is_stronger
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.protocol import limits
from relay.protocol.jsonrpc import Json

_COMPARED_KEYS = ("description", "inputSchema", "outputSchema", "annotations")


class Baseline(Struct, forbid_unknown_fields=True):
    definition: Json
    # The strongest effect that the tool has claimed since it was accepted.
    min_effect: Effect = field(name="floor")


class ToolBaselines:
    """A tool is accepted when it first appears. Removing and adding it does not make it new."""

    def __init__(self) -> None:
        self.by_app: dict[str, dict[str, Baseline]] = {}
        # Why catalog.json was lost, if it was. A tool that seems new may have been destructive.
        self.loss_cause = ""

    def record_tools(self, source: Source) -> bool:
        """Return whether a `min_effect` has risen, which also affects the app's other tabs."""
        # Moved to the end, since only the most recent apps are saved.
        baselines = self.by_app[source.app] = self.by_app.pop(source.app, {})
        has_risen = False
        for name, tool in source.tools.items():
            effect = _get_claimed_effect(tool)
            if (baseline := baselines.get(name)) is None:
                min_effect = "destructive" if self.loss_cause else effect
                baselines[name] = Baseline(tool.definition, min_effect)
            elif is_stronger(effect, baseline.min_effect):
                baseline.min_effect, has_risen = effect, True
        unlisted_names = [name for name in baselines if name not in source.tools]
        for name in unlisted_names[: -limits.MAX_TOOLS_PER_SOURCE]:
            del baselines[name]
        return has_risen

    def get_min_effect(self, source: Source, tool: Tool) -> Effect | None:
        if baseline := self._find_baseline(source, tool):
            return baseline.min_effect
        return "destructive" if self.loss_cause and not source.is_builtin else None

    def get_previous_definition(self, source: Source, tool: Tool) -> Json | None:
        """The accepted definition, if the tool now differs from it."""
        if (baseline := self._find_baseline(source, tool)) is None:
            return None
        has_changed = baseline.min_effect != _get_claimed_effect(tool) or any(
            baseline.definition.get(key) != tool.definition.get(key) for key in _COMPARED_KEYS
        )
        return baseline.definition if has_changed else None

    def accept_tools(self, sources: list[Source], name: str | None = None) -> None:
        """Accept the tool `name` of `sources`, or all their tools. An app's latest tab decides."""
        for source in sorted(sources, key=lambda source: source.connected_at):
            baselines = self.by_app.setdefault(source.app, {})
            for tool in source.tools.values():
                if name in (None, tool.name):
                    baselines[tool.name] = Baseline(tool.definition, _get_claimed_effect(tool))

    def clear_loss(self) -> None:
        """New tools are accepted again when they first appear."""
        if self.loss_cause:
            self.loss_cause, self.by_app = "", {}

    def _find_baseline(self, source: Source, tool: Tool) -> Baseline | None:
        return self.by_app.get(source.app, {}).get(tool.name)


def _get_claimed_effect(tool: Tool) -> Effect:
    return tool.claimed_effect or "write"
