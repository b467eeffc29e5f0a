"""Provides roots to a server that requests them outside any call: those of its stdio clients.

HTTP clients are excluded, since a root may widen what a server on this machine gives access to.
"""

from functools import partial
from typing import Any

from relay.core.calls.call_table import CallTable
from relay.core.calls.input_requests import InputRequests
from relay.core.model.call import Call
from relay.core.model.client import Client
from relay.core.model.host import Host
from relay.core.model.request import ResponseCallback
from relay.core.model.signal import Signal
from relay.core.model.source import Source
from relay.core.registry.clients import ClientRegistry
from relay.core.registry.sources import SourceRegistry
from relay.protocol.constants import MODERN_VERSION
from relay.protocol.jsonrpc import Json

CLIENT_TIMEOUT_SECONDS = 3.0
# How long calls wait for a server to fetch changed roots.
REFRESH_TIMEOUT_SECONDS = 1.0
# Servers apply roots asynchronously, and send no notification when they are done.
APPLY_SECONDS = 0.15
MAX_ROOTS = 1000
MAX_PENDING_REQUESTS = 1000


class Roots:
    """No client's roots are requested until a server has requested them."""

    def __init__(
        self,
        host: Host,
        sources: SourceRegistry,
        clients: ClientRegistry,
        calls: CallTable,
        input_requests: InputRequests,
    ) -> None:
        self._host, self._sources, self._clients = host, sources, clients
        self._calls, self._input_requests = calls, input_requests
        # Calls that wait for roots are to be dispatched again.
        self.wait_may_have_ended: Signal[()] = Signal()
        # For each source that stores roots, the latest that it was given.
        self._announced: dict[str, list[Json]] = {}
        self._requests: list[tuple[Source, ResponseCallback]] = []
        self._refresh_deadlines: dict[str, float] = {}
        self._client_deadlines: dict[str, float] = {}
        self._calls_awaiting_roots: set[int] = set()

    def request_roots(self, source: Source, respond: ResponseCallback) -> None:
        self._announced.setdefault(source.id, [])
        self._requests = [*self._requests[-MAX_PENDING_REQUESTS:], (source, respond)]
        self.update()

    def is_refreshing(self, source: Source) -> bool:
        return source.id in self._refresh_deadlines

    def prepare_call(self, call: Call, source: Source) -> bool:
        """Return whether `source` has the roots of the call's client. If not, fetch them."""
        if source.id not in self._announced:
            return True
        client = call.client
        if call.id in self._calls_awaiting_roots and call.client_request is None:
            return False  # Its client may never send the retry.
        if client.roots is None and call.protocol == MODERN_VERSION:
            # A modern client's roots can be requested only within a call.
            if call.client_request and call.id not in self._calls_awaiting_roots:
                self._calls_awaiting_roots.add(call.id)
                on_response = partial(self._store_roots, client)
                self._input_requests.request_input(call, "roots/list", {}, on_response)
            return False
        return client.roots is not None and not self.is_refreshing(source) and not self._requests

    def update(self) -> None:
        """Call when a client's roots may have changed, and on each tick."""
        if not self._announced:
            return
        now = self._host.now()
        was_waiting = any(
            (
                self._requests,
                self._refresh_deadlines,
                self._client_deadlines,
                self._calls_awaiting_roots,
            )
        )
        self._calls_awaiting_roots &= self._calls.waiting.keys()
        self._refresh_deadlines = {
            id: deadline for id, deadline in self._refresh_deadlines.items() if deadline > now
        }
        self._request_client_roots(now)
        if not self._client_deadlines:
            self._announce_roots(now)
        if was_waiting:
            self.wait_may_have_ended.emit()

    def _request_client_roots(self, now: float) -> None:
        deadlines, self._client_deadlines = self._client_deadlines, {}
        for client in self._clients.by_id.values():
            if client.roots is None and client.protocol != MODERN_VERSION:
                deadline = deadlines.get(client.id, now + CLIENT_TIMEOUT_SECONDS)
                client.request_roots(partial(self._store_roots, client))
                if now < deadline:
                    self._client_deadlines[client.id] = deadline
                else:
                    client.roots = []

    def _announce_roots(self, now: float) -> None:
        requests, self._requests = self._requests, []
        for source, respond in requests:
            roots = self._announced[source.id] = self._list_roots(source)
            if roots or self.is_refreshing(source):
                self._refresh_deadlines[source.id] = now + APPLY_SECONDS
            respond({"roots": roots}, None)
        for id, announced_roots in self._announced.items():
            target = self._sources.by_id.get(id)
            if target and announced_roots != (roots := self._list_roots(target)):
                self._announced[id] = roots
                self._refresh_deadlines[id] = now + REFRESH_TIMEOUT_SECONDS
                target.notify_roots_changed()

    def _list_roots(self, source: Source) -> list[Json]:
        clients = (
            client for client in self._clients.by_id.values() if source.is_in_scope(client.scope)
        )
        return list(
            {root["uri"]: root for client in clients for root in client.roots or ()}.values()
        )

    def _store_roots(self, client: Client, result: Any, error: Json | None) -> None:
        roots = result.get("roots") if isinstance(result, dict) else None
        client.roots = [
            root
            for root in (roots[:MAX_ROOTS] if isinstance(roots, list) else ())
            if isinstance(root, dict) and isinstance(root.get("uri"), str)
        ]
        self.update()
