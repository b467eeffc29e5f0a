"""Reads a call's name and arguments from its request, and validates them against its tool."""

from contextlib import suppress
from typing import Any

from relay.core.model.call import NAME_KEYS, Call
from relay.core.model.hub_state import HubConfig
from relay.core.model.source import Source
from relay.core.model.tool import Tool
from relay.core.policy.rules import RuleSet
from relay.core.registry.sources import SourceRegistry
from relay.protocol import jsonrpc, raw_json
from relay.protocol.jsonrpc import INVALID_PARAMS, Json, RpcError
from relay.protocol.relay_errors import RelayError
from relay.schema.validator import InvalidArgumentsError, ValidationResult
from relay.util.text import truncate_text


class ArgumentReader:
    """Each method raises `RelayError` or `RpcError` for invalid input."""

    def __init__(
        self, config: HubConfig, sources: SourceRegistry, rules: RuleSet, builtin_source: Source
    ) -> None:
        self._config, self._sources, self._rules = config, sources, rules
        self._builtin_source = builtin_source

    def parse_call(self, call: Call) -> None:
        """Set the call's name and arguments. relay_call is unwrapped, so policy sees its tool."""
        params, name_key = call.params, NAME_KEYS[call.method]
        name, call.arguments = params.get(name_key), params.get("arguments")
        if not isinstance(name, str) or not name:
            raise RpcError(INVALID_PARAMS, f"{call.method} needs a `{name_key}` that is a string")
        call.name = name
        if call.client.is_interactive:
            call.requested_tab_id = params.pop("tab", None)
            # A tab's id stands for its app, since the tab may have been closed and opened again.
            by_id, names = self._sources.by_id, params.pop("sources", ())
            call.allowed_sources = tuple(by_id[n].app if n in by_id else n for n in names)
        if call.method != "tools/call":
            call.effect = "read"
        elif name == "relay_call":
            self._unwrap_relay_call(call)

    def prepare_arguments(self, call: Call, source: Source, tool: Tool) -> None:
        """Put the arguments into the form that is sent, and set the effect that they have."""
        tool_policy = self._rules.get_tool_policy(source, tool)
        call.effect = tool_policy.max_effect  # recorded if the arguments are invalid
        call.arguments = _convert_to_object(call.arguments)
        if call.client.profile.safe_property_names:
            tool.property_aliases.restore_names(call.arguments)
        # With confirmation off, `confirm` is not the relay's, unless the tool would reject it.
        if tool_policy.uses_relay_confirm and (
            self._config.settings.policy.confirm
            or tool_policy.may_need_confirm_argument(False)
            or tool.is_schema_closed
        ):
            _remove_confirm_argument(call)
        validated = self.validate_arguments(source, tool, call.arguments)
        call.arguments = validated.arguments
        if validated.notes:
            call.add_notes(*validated.notes)
        if not (source.is_tab or source.is_server):
            # A source inside the hub reads the long strings that are otherwise forwarded raw.
            call.arguments = raw_json.decode_arguments(call.arguments)
        call.effect = tool_policy.get_effect(call.arguments)

    def validate_arguments(self, source: Source, tool: Tool, arguments: Json) -> ValidationResult:
        try:
            return tool.validator.validate(arguments, self._rules.get_validation_mode(source))
        except InvalidArgumentsError as error:
            raise RelayError("bad-input", f"Not sent: {error}") from None

    def _unwrap_relay_call(self, call: Call) -> None:
        self.prepare_arguments(call, self._builtin_source, self._builtin_source.tools["relay_call"])
        wrapper = call.arguments
        if unknown_keys := sorted(wrapper.keys() - {"tool", "arguments", "tab"}):
            names = truncate_text("`, `".join(unknown_keys), 200)
            raise RelayError(
                "bad-input",
                f"Not sent: relay_call has no parameter `{names}`."
                " Put the tool's arguments in the object `arguments`.",
            )
        call.name, call.arguments, call.is_wrapped = wrapper["tool"], wrapper.get("arguments"), True
        call.requested_tab_id = wrapper.get("tab") or call.requested_tab_id
        if call.name == "relay_call":
            raise RelayError("bad-input", "Give relay_call the name of the tool itself.")


def _convert_to_object(arguments: Any) -> Json:
    if isinstance(arguments, str):
        # Some clients send the entire object as JSON text.
        with suppress(jsonrpc.InvalidMessageError):
            arguments = jsonrpc.parse_message(b'{"params":%b}' % arguments.encode()).params or {}
    if arguments is None or isinstance(arguments, dict):
        return arguments or {}
    raise RelayError("bad-input", "Not sent: `arguments` should be an object.")


def _remove_confirm_argument(call: Call) -> None:
    """Only a boolean `confirm` is the relay's. Any other value is passed to the tool."""
    flag = call.arguments.get("confirm", "")
    if flag is None or isinstance(flag, bool) or flag in ("true", "false"):
        call.arguments = {key: value for key, value in call.arguments.items() if key != "confirm"}
        call.has_confirm_argument = flag in (True, "true")
