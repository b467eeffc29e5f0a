"""The tool list as a client sees it: filtered by policy, and adapted to the client's profile."""

from weakref import WeakKeyDictionary

from msgspec import Raw, Struct

from relay.core.adapt.names import sanitize_name
from relay.core.adapt.schemas import adapt_tool
from relay.core.model.builtin_definitions import BUILTIN_TOOLS
from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.client import Client
from relay.core.model.effects import READ_ONLY_EFFECTS
from relay.core.model.hub_state import HubConfig
from relay.core.policy.evaluation import Policy
from relay.core.policy.rules import RuleSet
from relay.core.policy.tool_policy import ToolPolicy
from relay.core.registry.catalog import Catalog
from relay.core.registry.sources import SourceRegistry
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json

_CONFIRM_PROPERTY = {
    "type": "boolean",
    "description": "Omit at first. Set it only to repeat a call that got confirm-required.",
}
# Reserved in each message for everything but the list.
_ENVELOPE_BYTES = 1024


class ToolList(Struct):
    pages: list[Raw] = []  # each a JSON array within the client's message size
    aliases: dict[str, str] = {}  # from a name that was shortened for this client to the catalog's
    repairs: dict[str, list[str]] = {}  # by the catalog's name


class ToolLists:
    def __init__(
        self, config: HubConfig, sources: SourceRegistry, rules: RuleSet, policy: Policy
    ) -> None:
        self._config, self._sources, self._rules, self._policy = config, sources, rules, policy
        # Any change of sources or policy replaces the catalog.
        self._cache: WeakKeyDictionary[Catalog, dict[object, ToolList]] = WeakKeyDictionary()

    def get_tool_list(self, client: Client, protocol: str) -> ToolList:
        catalog = self._sources.get_catalog(client.scope)
        tool_lists = self._cache.setdefault(catalog, {})
        key = self._policy.is_read_only, client.is_read_only, client.profile, protocol
        if key not in tool_lists:
            tool_lists[key] = self._create_tool_list(catalog, client, protocol)
        return tool_lists[key]

    def list_callable_tools(self, client: Client) -> list[tuple[CatalogEntry, Json]]:
        """Each tool that `client` may call, with its published name, hints and `confirm`."""
        is_read_only = self._policy.is_read_only_for(client)
        is_confirmation_on = self._config.settings.policy.confirm
        tools = []
        for entry in self._sources.get_catalog(client.scope).tools.values():
            tool_policy = self._rules.get_tool_policy(entry.sources[0], entry.tool)
            if is_read_only and tool_policy.min_effect not in READ_ONLY_EFFECTS:
                continue
            definition = {**entry.tool.definition, "name": entry.name}
            # The hub's read-only mode sets no hint: it may end while a client keeps its list.
            if annotations := _create_annotations(entry, tool_policy, client.is_read_only):
                definition["annotations"] = annotations
            may_confirm = tool_policy.may_need_confirm_argument(is_confirmation_on)
            if may_confirm and not client.is_read_only:
                schema = definition["inputSchema"]
                properties = {**schema.get("properties", {}), "confirm": _CONFIRM_PROPERTY}
                definition["inputSchema"] = {**schema, "properties": properties}
            tools.append((entry, definition))
        return tools

    def _create_tool_list(self, catalog: Catalog, client: Client, protocol: str) -> ToolList:
        tool_list, profile = ToolList(), client.profile
        definitions = [tool.definition for tool in BUILTIN_TOOLS.values()]
        used_names = {*catalog.tools, *BUILTIN_TOOLS}
        for entry, definition in self.list_callable_tools(client):
            if profile.max_tools and len(definitions) >= profile.max_tools:
                repairs = [f"omitted from a list of {profile.max_tools}; relay_call can call it"]
            else:
                definition, repairs = adapt_tool(definition, profile, protocol)
                if len(entry.name) > profile.name_length:
                    alias = sanitize_name(entry.name, profile.name_length, used_names)
                    used_names.add(alias)
                    tool_list.aliases[alias] = entry.name
                    definition = {**definition, "name": alias}
                    repairs = [*repairs, f"named {alias}"]
                definitions.append(definition)
            if repairs:
                tool_list.repairs[entry.name] = repairs
        tool_list.pages, oversized = split_into_pages(definitions, profile.message_bytes)
        for name in (definition["name"] for definition in oversized):
            repair = "omitted, since it is larger than one message; relay_call can call it"
            tool_list.repairs[tool_list.aliases.get(name, name)] = [repair]
        return tool_list


def split_into_pages(definitions: list[Json], message_bytes: int) -> tuple[list[Raw], list[Json]]:
    """The pages, and the definitions that are too large for any page.

    There is a single page if possible, since some clients request no second one.
    """
    max_size = message_bytes - _ENVELOPE_BYTES
    if len(single_page := jsonrpc.encode(definitions)) <= max_size:
        return [Raw(single_page)], []
    pages: list[list[bytes]] = [[]]
    size, oversized = 0, []
    for definition in definitions:
        if len(data := jsonrpc.encode(definition)) > max_size:
            oversized.append(definition)
            continue
        if (size := size + len(data) + 1) > max_size:
            pages.append([])
            size = len(data) + 1
        pages[-1].append(data)
    return [Raw(b"[%b]" % b",".join(page)) for page in pages], oversized


def _create_annotations(entry: CatalogEntry, tool_policy: ToolPolicy, is_read_only: bool) -> Json:
    tool, profile = entry.tool, entry.sources[0].profile
    annotations: Json = tool.definition.get("annotations", {})
    if is_read_only or tool_policy.max_effect in READ_ONLY_EFFECTS:
        keys = [key for key in ("destructiveHint", "consequentialHint") if key in annotations]
        return annotations | dict.fromkeys(keys, False) | {"readOnlyHint": True}
    if tool_policy.max_effect == "destructive":
        return annotations | {"readOnlyHint": False, "destructiveHint": True}
    if not tool_policy.is_effect_known:
        return annotations
    annotations = annotations | {"readOnlyHint": False}
    # In MCP, `destructiveHint: false` means that a tool only adds. A write may also remove.
    if profile and tool.name in profile.additive_tools:
        annotations.setdefault("destructiveHint", False)
    elif tool.claimed_effect == "read":
        annotations.pop("destructiveHint", None)
    return annotations
