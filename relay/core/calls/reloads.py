"""Tells a client that a page has reloaded, or a server restarted, since its previous call."""

from relay.core.model.call import Call
from relay.core.model.client import REPLACED_TAB, Client
from relay.core.model.source import Source

_MAX_LOAD_IDS = 100


def add_reload_note(call: Call, source: Source) -> None:
    """Add a note to `call`, which is about to be sent, if its client knows an earlier load."""
    previous_id = call.client.load_ids.get(source.id)
    if (previous_id or "") == source.load_id:
        return
    if previous_id is None:
        _record_load_id(call.client, source)
    elif call.method == "tools/call":
        call.reported_load_id = source.load_id
        call.add_notes(
            f"{_describe_reload(source, previous_id)} since your previous call, so its unsaved"
            " state may be gone. Read the state again before you rely on earlier results or ids"
        )


def mark_reload_reported(call: Call, client: Client) -> None:
    """The notes of `call` reach `client`. Until then, each of its calls reports the reload."""
    if call.source and call.reported_load_id and call.reported_load_id == call.source.load_id:
        _record_load_id(client, call.source)


def _describe_reload(source: Source, previous_id: str) -> str:
    if not source.is_tab:
        return f"the server {source.title} has restarted or begun a new session"
    if previous_id == REPLACED_TAB:
        return "the page has reloaded in a new tab, and its earlier tab has closed,"
    if source.page.is_reload_certain:
        return "the page has reloaded"
    return "the page has reconnected, and may have reloaded,"


def _record_load_id(client: Client, source: Source) -> None:
    # A plain dict, because it is part of the session state that the proxy stores.
    client.load_ids[source.id] = source.load_id
    if len(client.load_ids) > _MAX_LOAD_IDS:
        del client.load_ids[next(iter(client.load_ids))]
    client.save_state()
