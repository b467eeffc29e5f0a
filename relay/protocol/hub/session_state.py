"""The part of an MCP session that survives a hub restart. The proxy stores it in between."""

from msgspec import Struct

from relay.protocol.constants import SUBSCRIPTION_ID
from relay.protocol.jsonrpc import Json, RequestId


class ListenRequest(Struct):
    """A modern client's open `subscriptions/listen`."""

    id: RequestId
    families: list[str]
    uris: list[str]

    def create_meta(self) -> Json:
        return {"_meta": {SUBSCRIPTION_ID: self.id}}


class SessionState(Struct, omit_defaults=True):
    name: str = ""
    tabs: dict[str, str] = {}
    load_ids: dict[str, str] = {}
    session_grants: list[str] = []
    # When the client first attached. A later hub compares this with the times of revocations.
    attached: float = 0.0
    # The numbers of slow calls that have no response yet, by the `repr` of the request id.
    open_calls: dict[str, int] = {}
    listens: list[ListenRequest] = []
    # From a legacy client's handshake and later requests.
    protocol: str = ""
    capabilities: Json = {}
    level: str = ""
    subscribed: set[str] = set()

    def get_subscribed_uris(self) -> set[str]:
        return self.subscribed.union(*(listen_request.uris for listen_request in self.listens))

    def get_list_change_params(self, family: str) -> list[Json]:
        """Return the params of each notification to send when the list of `family` changes."""
        subscription_params = [
            listen_request.create_meta()
            for listen_request in self.listens
            if family in listen_request.families
        ]
        return [{}, *subscription_params] if self.protocol else subscription_params

    def get_resource_update_params(self, uri: str) -> list[Json]:
        subscription_params = [
            listen_request.create_meta()
            for listen_request in self.listens
            if uri in listen_request.uris
        ]
        return [{}, *subscription_params] if uri in self.subscribed else subscription_params
