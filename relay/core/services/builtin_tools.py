"""Runs the relay's own tools. relay_call never arrives here: it is unwrapped before routing."""

from relay import VERSION
from relay.core.calls.call_table import CallTable
from relay.core.calls.finisher import CallFinisher
from relay.core.calls.result_waiters import ResultWaiters
from relay.core.model.builtin_definitions import BUILTIN_TOOLS
from relay.core.model.call import Call
from relay.core.model.client import Client
from relay.core.model.hub_state import HubConfig, HubHealth
from relay.core.model.request import SourceRequest
from relay.core.model.source import Source
from relay.core.policy.consent import Consent
from relay.core.policy.evaluation import Policy
from relay.core.policy.rules import RuleSet
from relay.core.registry.sources import SourceRegistry
from relay.core.routing.guidance import Guidance, describe_collisions, describe_tabs
from relay.core.routing.pairing_links import PairingLinks
from relay.core.routing.tool_lists import ToolLists
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import RelayError, create_json_result


class BuiltinSource(Source):
    def __init__(
        self,
        *,
        config: HubConfig,
        health: HubHealth,
        sources: SourceRegistry,
        rules: RuleSet,
        consent: Consent,
        policy: Policy,
        links: PairingLinks,
        guidance: Guidance,
        tool_lists: ToolLists,
        calls: CallTable,
        finisher: CallFinisher,
        waiters: ResultWaiters,
    ) -> None:
        super().__init__("relay", "relay", "tabrelay")
        self.state, self.tools = "ready", BUILTIN_TOOLS
        self._config, self._health, self._sources = config, health, sources
        self._rules, self._consent, self._policy = rules, consent, policy
        self._links, self._guidance, self._tool_lists = links, guidance, tool_lists
        self._calls, self._finisher, self._waiters = calls, finisher, waiters

    def send_request(self, request: SourceRequest) -> None:
        call = self._calls.open[request.call_id]
        if call.name == "relay_result":
            self._fetch_result(call)
            return
        if call.name == "relay_status":
            value = self._create_status(call.client)
        else:
            value = self._list_tools(call.client, call.arguments.get("query") or "")
        # Parsed like a source's response, so that it is adapted in the same way.
        data = jsonrpc.encode_response(request.id, create_json_result(value))
        request.handler.on_result(request, jsonrpc.parse_message(data).result, len(data))

    def _fetch_result(self, waiter: Call) -> None:
        arguments = waiter.arguments
        try:
            self._waiters.fetch_result(
                waiter, int(arguments["call"]), arguments.get("wait"), bool(arguments.get("cancel"))
            )
        except RelayError as error:
            self._finisher.reject(waiter, error, "failed")

    def _create_status(self, client: Client) -> Json:
        catalog = self._sources.get_catalog(client.scope)
        status = {
            "version": VERSION,
            "room": client.room,
            "paired": catalog.has_tab,
            "tabs": describe_tabs([source for source in catalog.sources if source.is_tab], client),
            "read_only": self._policy.is_read_only_for(client),
            "ask_mode": self._config.settings.policy.mode == "ask",
            "tools": len(catalog.tools),
            "catalog_hash": catalog.checksum,
            "link": self._links.create_link(client),
            "next_step": self._guidance.describe_next_step(client),
        }
        optional_fields = {
            "other_sources": [_describe_source(s) for s in catalog.sources if not s.is_tab],
            "control_off": [s.id for s in catalog.sources if not self._consent.is_on(s)],
            "collisions": describe_collisions(catalog),
            "problems": [] if client.scope.is_confined else list(self._health.errors.values()),
        }
        return status | _omit_empty(optional_fields)

    def _list_tools(self, client: Client, query: str) -> Json:
        terms, tools = query.casefold().split(), []
        for entry, definition in self._tool_lists.list_callable_tools(client):
            text = f"{entry.name} {definition.get('title', '')} {definition.get('description', '')}"
            if all(term in text.casefold() for term in terms):
                source = entry.sources[0]
                effect = self._rules.get_tool_policy(source, entry.tool).max_effect
                tools.append({**definition, "effect": effect, "live": source.is_connected})
        if tools and all(tool["live"] for tool in tools):
            return {"tools": tools}
        return {"tools": tools, "next_step": self._guidance.describe_next_step(client)}


def _describe_source(source: Source) -> Json:
    optional_fields = {
        "detail": source.detail,
        "problems": source.list_errors(),
        "instructions": source.instructions,
    }
    return {"name": source.app, "state": source.state, **_omit_empty(optional_fields)}


def _omit_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
