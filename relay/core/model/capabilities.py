"""Checks whether a call's client has declared the capability for an input request."""

from relay.core.model.call import Call
from relay.protocol.constants import INPUT_REQUEST_CAPABILITIES, MISSING_CAPABILITY
from relay.protocol.jsonrpc import Json

ELICITATION_METHOD = "elicitation/create"


def can_elicit(call: Call) -> bool:
    return find_capability_error(call, ELICITATION_METHOD, {}) is None


def find_capability_error(call: Call, method: str, params: Json) -> Json | None:
    """The JSON-RPC error for a request that the call's client does not support."""
    capability, feature = INPUT_REQUEST_CAPABILITIES[method], None
    declared = call.capabilities.get(capability)
    features = declared if isinstance(declared, dict) else {}
    if capability == "elicitation" and params.get("mode") == "url":
        feature = "url"
    elif capability == "elicitation" and "url" in features:
        # A client that declares no mode supports forms.
        feature = "form"
    elif capability == "sampling" and "tools" in params:
        feature = "tools"
    if declared is not None and (feature is None or feature in features):
        return None
    description = f"{capability} ({feature})" if feature else capability
    return {
        "code": MISSING_CAPABILITY,
        "message": f"{call.client.name} does not support {description}",
        "data": {"requiredCapabilities": {capability: {feature: {}} if feature else {}}},
    }
