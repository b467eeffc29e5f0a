"""Applies the user's edit to a held call's arguments, and describes it to the model."""

from typing import Any

from relay.core.model.call import Call
from relay.core.policy.grants import compute_digest
from relay.protocol import jsonrpc
from relay.protocol.jsonrpc import Json
from relay.util.secrets import Masker
from relay.util.text import join_truncated, truncate_text

_MAX_CHANGE_COUNT = 20


def apply_edit(call: Call, arguments: Json) -> None:
    if _is_same_json(arguments, call.arguments):
        return
    if call.original_arguments is None:
        call.original_arguments = call.arguments
    # For prompts/get they are sent as they are in `params`.
    call.arguments = call.params["arguments"] = arguments
    call.notes = (f"the user edited the arguments before approving: {_describe_changes(call)}",)


def _describe_changes(call: Call) -> str:
    original, edited = call.original_arguments, call.arguments
    before = jsonrpc.decode_raw(original) if isinstance(original, dict) else {}
    # The user may have typed a secret that the model is not to learn.
    masker = Masker(call.tool.secret_names if call.tool else ())
    masked_before, masked_after = (
        masker.mask_value(arguments, call.name) for arguments in (before, edited)
    )
    changes = (
        f"`{truncate_text(name, 80)}` is {_format_value(masked_after, name)}"
        f" instead of {_format_value(masked_before, name)}"
        for name in before | edited
        if not (name in before and name in edited and _is_same_json(before[name], edited[name]))
    )
    return join_truncated("; ", changes, _MAX_CHANGE_COUNT)


def _format_value(arguments: Json, name: str) -> str:
    return (
        truncate_text(jsonrpc.encode(arguments[name]).decode(), 200)
        if name in arguments
        else "absent"
    )


def _is_same_json(left: Any, right: Any) -> bool:
    """Unlike `==`, it distinguishes `true` from 1."""
    return compute_digest(jsonrpc.decode_raw(left)) == compute_digest(jsonrpc.decode_raw(right))
