"""Forwards completion requests. They arrive with each keystroke, so they are not calls."""

from functools import partial
from typing import Any, NamedTuple

from relay.core.model.client import Client
from relay.core.model.host import Host
from relay.core.model.hub_state import IdGenerator
from relay.core.model.request import CallbackHandler, ResponseCallback, SourceRequest
from relay.core.model.source import Source
from relay.core.policy.evaluation import Policy
from relay.core.registry.sources import SourceRegistry
from relay.core.routing.affinity import TabAffinity
from relay.protocol import limits
from relay.protocol.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, Json, RpcError
from relay.protocol.relay_errors import RelayError

COMPLETION_TIMEOUT_SECONDS = 10.0
_EMPTY_RESULT: Json = {"completion": {"values": []}}


class _PendingCompletion(NamedTuple):
    source: Source
    deadline: float
    respond: ResponseCallback


class Completions:
    def __init__(
        self,
        host: Host,
        ids: IdGenerator,
        sources: SourceRegistry,
        policy: Policy,
        affinity: TabAffinity,
    ) -> None:
        self._host, self._ids, self._sources = host, ids, sources
        self._policy, self._affinity = policy, affinity
        self._pending: dict[int, _PendingCompletion] = {}

    def request_completion(self, client: Client, params: Json, respond: ResponseCallback) -> None:
        source, params = self._resolve_reference(client, params)
        if source is None or len(self._pending) >= limits.MAX_OPEN_CALLS:
            respond(_EMPTY_RESULT, None)
            return
        request_id, deadline = self._ids.generate(), self._host.now() + COMPLETION_TIMEOUT_SECONDS
        self._pending[request_id] = _PendingCompletion(source, deadline, respond)
        handler = CallbackHandler(partial(self._on_response, request_id))
        source.send_request(SourceRequest(request_id, "completion/complete", params, handler))

    def tick(self, now: float) -> None:
        for request_id, pending in list(self._pending.items()):
            if now >= pending.deadline:
                pending.source.cancel_request(request_id)
                self._on_response(request_id, _EMPTY_RESULT, None)

    def _on_response(self, request_id: int, result: Any, error: Json | None) -> None:
        if pending := self._pending.pop(request_id, None):
            is_empty = error["code"] == METHOD_NOT_FOUND if error else not isinstance(result, dict)
            pending.respond(*((_EMPTY_RESULT, None) if is_empty else (result, error)))

    def _resolve_reference(self, client: Client, params: Json) -> tuple[Source | None, Json]:
        """The source, if it may be asked now, and the params in the source's own names."""
        reference = params.get("ref")
        reference = reference if isinstance(reference, dict) else {}
        is_prompt = reference.get("type") == "ref/prompt"
        kind, name_key = ("prompts", "name") if is_prompt else ("resources", "uri")
        if not isinstance(name := reference.get(name_key), str):
            raise RpcError(INVALID_PARAMS, "completion/complete needs a `ref`")
        if is_prompt:
            entry = self._sources.get_catalog(client.scope).entries["prompts"].get(name)
        else:
            entry = self._sources.find_resource(client.scope, name)
        if entry is None:
            raise RpcError(INVALID_PARAMS, f"Unknown {'prompt' if is_prompt else 'resource'}")
        params = {key: value for key, value in params.items() if key != "_meta"}
        params["ref"] = {**reference, name_key: entry.original_name}
        try:
            source = self._affinity.select_source(client, entry, None)
        except RelayError:
            return None, params
        is_usable = (
            source
            and source.state == "ready"
            and self._policy.allows_lookup(source, kind, entry.original_name)
        )
        return source if is_usable else None, params
