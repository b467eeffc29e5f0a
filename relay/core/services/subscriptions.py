"""The clients' subscriptions to changes of resources."""

from relay.core.model.source import Source
from relay.core.policy.evaluation import Policy
from relay.core.registry.clients import ClientRegistry
from relay.core.registry.sources import SourceRegistry
from relay.core.registry.uris import create_uri_alias
from relay.protocol.jsonrpc import Json


class Subscriptions:
    """A subscription belongs to the client, so it survives a reload or restart of its source."""

    def __init__(self, sources: SourceRegistry, clients: ClientRegistry, policy: Policy) -> None:
        self._sources, self._clients, self._policy = sources, clients, policy

    def update_sources(self) -> None:
        """Subscribe each source to exactly the resources to which a client has subscribed."""
        uris_by_source: dict[str, set[str]] = {}
        for client in self._clients.by_id.values():
            for uri in client.subscribed_uris:
                if entry := self._sources.find_resource(client.scope, uri):
                    for source in entry.sources:
                        uris_by_source.setdefault(source.id, set()).add(entry.original_name)
        for source in self._sources.by_id.values():
            if source.state == "ready":
                source.set_subscriptions(uris_by_source.get(source.id, set()))

    def forward_update(self, source: Source, params: Json) -> None:
        uri = params.get("uri")
        if not isinstance(uri, str) or not self._policy.allows_lookup(source, "resources", uri):
            return
        for client in self._clients.by_id.values():
            uses_other_tab = client.tab_ids.get(source.app, source.id) != source.id
            if uses_other_tab or not source.is_in_scope(client.scope):
                continue
            for client_uri in client.subscribed_uris & {uri, create_uri_alias(source.app, uri)}:
                entry = self._sources.find_resource(client.scope, client_uri)
                if entry is None or entry.app == source.app:
                    client.notify_resource_updated(client_uri)
