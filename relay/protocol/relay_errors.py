"""Errors that the relay itself reports. Each message tells the model what to do next."""

from typing import Any, Literal

from relay.protocol.jsonrpc import INTERNAL_ERROR, Json, encode

ErrorCode = Literal[
    "no-tab",
    "ambiguous-tab",
    "bad-input",
    "read-only",
    "control-disabled",
    "denied",
    "confirm-required",
    "still-running",
    "cancelled",
    "outcome-unknown",
    "not-found",
    "too-large",
    "busy",
    "wrong-source",
]


class RelayError(Exception):
    def __init__(self, code: ErrorCode, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.body: Json = {"error": code, "message": message, **details}

    def create_response(self, method: str) -> tuple[Json | None, Json | None]:
        """Return `(result, error)`, one of which is None. Only a tool result supports `isError`."""
        if method == "tools/call":
            return {**create_json_result(self.body), "isError": True}, None
        return None, {"code": INTERNAL_ERROR, "message": str(self), "data": self.body}


def create_outcome_unknown(call_id: int, cause: str) -> RelayError:
    message = (
        f"The call was sent, but {cause}, so it may or may not have run. Check the app's state"
        " before you repeat it. relay_result returns the response if one arrives later."
    )
    return RelayError("outcome-unknown", message, call=call_id)


def create_json_result(value: Any) -> Json:
    return {"content": [{"type": "text", "text": encode(value).decode()}]}
