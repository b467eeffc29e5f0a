"""One tool of one source."""

from functools import cached_property

from relay.config.client_profile import ClientProfile
from relay.config.settings import Effect
from relay.core.adapt.property_names import PropertyAliases
from relay.core.adapt.schemas import is_output_schema_published
from relay.protocol.jsonrpc import Json
from relay.schema.secret_properties import find_secret_properties
from relay.schema.validator import ArgumentValidator


class Tool:
    def __init__(self, definition: Json, repairs: list[str]) -> None:
        self.name: str = definition["name"]
        self.definition = definition
        self.repairs = repairs
        self._output_schema_cache: dict[tuple[ClientProfile, str], bool] = {}

    @cached_property
    def validator(self) -> ArgumentValidator:
        return ArgumentValidator(self.definition["inputSchema"])

    @cached_property
    def property_aliases(self) -> PropertyAliases:
        return PropertyAliases(self.definition["inputSchema"])

    @property
    def is_schema_closed(self) -> bool:
        return self.definition["inputSchema"].get("additionalProperties") is False

    def has_output_schema(self, profile: ClientProfile, protocol: str) -> bool:
        """Whether it is published with an `outputSchema`, so that results must be structured."""
        if "outputSchema" not in self.definition:
            return False
        if (key := (profile, protocol)) not in self._output_schema_cache:
            self._output_schema_cache[key] = is_output_schema_published(
                self.definition, profile, protocol
            )
        return self._output_schema_cache[key]

    @property
    def claimed_effect(self) -> Effect | None:
        """The effect that its annotations state. If they conflict, the stronger one applies."""
        hints = self.definition.get("annotations", {})
        if hints.get("destructiveHint") is True or hints.get("consequentialHint") is True:
            return "destructive"
        if hints.get("readOnlyHint") is True:
            return "read"
        return "write" if "readOnlyHint" in hints or "destructiveHint" in hints else None

    @cached_property
    def properties(self) -> Json:
        """The top-level arguments that it declares, in any branch of its schema."""
        schema = self.definition["inputSchema"]
        branches = [
            branch
            for keyword in ("allOf", "anyOf", "oneOf")
            if isinstance(schema.get(keyword), list)
            for branch in schema[keyword]
            if isinstance(branch, dict) and isinstance(branch.get("properties"), dict)
        ]
        return {
            name: subschema
            for branch in (*branches, schema)
            for name, subschema in branch.get("properties", {}).items()
        }

    @cached_property
    def secret_names(self) -> frozenset[str]:

        return find_secret_properties(self.definition["inputSchema"])

    @cached_property
    def defaults(self) -> Json:
        """The default values of its top-level arguments."""
        schemas = self.properties.items()
        return {
            name: schema["default"]
            for name, schema in schemas
            if isinstance(schema, dict) and "default" in schema
        }

    @property
    def has_confirm_parameter(self) -> bool:
        return "confirm" in self.properties

    def is_dry_run(self, arguments: Json) -> bool:
        """Whether the tool's own `confirm` argument is off, so that the call changes nothing."""
        if not self.has_confirm_parameter:
            return False
        argument = arguments.get("confirm")
        value = self.defaults.get("confirm") if argument is None else argument
        return value is None or value is False

    @property
    def has_dropped_hints(self) -> bool:
        """Whether the page script got it from WebMCP, which loses `destructiveHint`."""
        return bool(self.definition.get("_meta", {}).get("tabrelay/hintsDropped"))

    @property
    def has_preview(self) -> bool:
        return bool(self.definition.get("_meta", {}).get("tabrelay/preview"))
