"""The handler of each control command. A `UserError` that one raises is shown to the user."""

from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple, TypeVar

import msgspec

from relay.config.settings import RULE_KEYS
from relay.core.model.source import Source
from relay.core.registry.source_names import create_unknown_source_error
from relay.core.relay import Relay
from relay.hub import status_report
from relay.hub.call_recorder import CallRecorder
from relay.hub.control_session import ControlSession
from relay.hub.event_publisher import EventPublisher
from relay.hub.lifetime import HubLifetime
from relay.hub.persistence import Persistence
from relay.protocol.hub import commands
from relay.protocol.hub.records import CallBody, CallRecord, CatalogEvent, Status
from relay.protocol.rooms import validate_room_name
from relay.sources.tabs.listeners import TabListeners
from relay.sources.tabs.manager import TabManager
from relay.storage import trust
from relay.storage.config_file import CONFIG_FILE
from relay.util.errors import UserError


class HubServices(NamedTuple):
    relay: Relay
    lifetime: HubLifetime
    persistence: Persistence
    recorder: CallRecorder
    publisher: EventPublisher
    tabs: TabManager
    listeners: TabListeners


class _TaggedCommand(msgspec.Struct):
    type: str


HandlerT = TypeVar("HandlerT", bound=Callable[..., Any])
_HANDLERS: dict[type[Any], Callable[[HubServices, ControlSession, Any], Any]] = {}
_COMMAND_TYPES: dict[str, type[Any]] = {}


def decode_command(data: msgspec.Raw) -> Any:
    try:
        command_type = _COMMAND_TYPES[msgspec.json.decode(data, type=_TaggedCommand).type]
        return msgspec.json.decode(data, type=command_type)
    except (ValueError, KeyError, RecursionError) as error:
        raise UserError(f"The hub does not understand that command: {error}") from None


async def execute_command(hub: HubServices, session: ControlSession, command: Any) -> Any:
    result = _HANDLERS[type(command)](hub, session, command)
    return await result if isawaitable(result) else result


def _register_handler(handler: HandlerT) -> HandlerT:
    """The annotation of the parameter `command` selects the command that it handles."""
    command_type = handler.__annotations__["command"]
    _HANDLERS[command_type], _COMMAND_TYPES[command_type.__name__] = handler, command_type
    return handler


# Queries


@_register_handler
def get_status(hub: HubServices, session: ControlSession, command: commands.GetStatus) -> Status:
    return status_report.create_status(hub.relay)


@_register_handler
def get_catalog(
    hub: HubServices, session: ControlSession, command: commands.GetCatalog
) -> CatalogEvent:
    return status_report.create_catalog_event(hub.relay)


@_register_handler
def get_open_calls(
    hub: HubServices, session: ControlSession, command: commands.GetOpenCalls
) -> list[CallRecord]:
    return hub.recorder.create_records(list(hub.relay.calls.open.values()))


@_register_handler
def get_held_calls(
    hub: HubServices, session: ControlSession, command: commands.GetHeldCalls
) -> list[CallRecord]:
    return hub.recorder.create_records(hub.relay.approvals.mark_held_calls_seen())


@_register_handler
async def get_call(
    hub: HubServices, session: ControlSession, command: commands.GetCall
) -> CallBody | None:
    hub.recorder.record_changed_calls()
    if (body := hub.recorder.find_body(command.call)) is None:
        await hub.recorder.flush_history()
    return body


@_register_handler
async def subscribe_to_events(
    hub: HubServices, session: ControlSession, command: commands.SubscribeToEvents
) -> None:
    if not hub.publisher.is_subscribed(session.sink):
        hub.publisher.subscribe(session.sink)
        session.close_callbacks.append(partial(hub.publisher.unsubscribe, session.sink))
    hub.publisher.set_frames_included(session.sink, command.frames)
    await hub.recorder.flush_history()


# Calls


@_register_handler
async def submit_call(
    hub: HubServices, session: ControlSession, command: commands.SubmitCall
) -> commands.CallOutcome:
    return await session.get_client(validate_room_name(command.room)).run_call(command)


@_register_handler
def cancel_call(hub: HubServices, session: ControlSession, command: commands.CancelCall) -> None:
    if (call := hub.relay.calls.open.get(command.call)) is None:
        raise UserError(f"Call {command.call} is not open.")
    hub.relay.finisher.cancel(call, "The user cancelled this call.")


@_register_handler
async def approve_call(
    hub: HubServices, session: ControlSession, command: commands.ApproveCall
) -> None:
    approvals, record = hub.relay.approvals, command.displayed_record
    # A token's revocation must apply now, not at the next tick.
    hub.persistence.cancel_revoked_calls()
    displayed = (record.effect, record.message) if record else None
    call = approvals.verify_approval(command.call, command.arguments, displayed)
    if command.always:
        displayed = call.effect, call.message
        await hub.persistence.save_rules(approvals.create_rule_request(call))
        approvals.verify_approval(command.call, command.arguments, displayed)
    approvals.approve_call(command.call, command.arguments, for_session=command.for_session)


@_register_handler
def deny_call(hub: HubServices, session: ControlSession, command: commands.DenyCall) -> None:
    hub.relay.approvals.deny_call(command.call, command.reason)


@_register_handler
def respond_to_input_request(
    hub: HubServices, session: ControlSession, command: commands.RespondToInputRequest
) -> None:
    for client in session.clients.values():
        if respond := client.pending_input_requests.pop(command.request_id, None):
            respond(command.result, None)
            return
    raise UserError("That input request is no longer open.")


# Policy


@_register_handler
def set_read_only(hub: HubServices, session: ControlSession, command: commands.SetReadOnly) -> None:
    hub.persistence.set_read_only(command.is_enabled)


@_register_handler
def set_consent(hub: HubServices, session: ControlSession, command: commands.SetConsent) -> int:
    source_count = hub.relay.set_consent(command.source, command.group or "", command.is_enabled)
    hub.persistence.save_overrides()
    return source_count


@_register_handler
async def set_ask_mode(
    hub: HubServices, session: ControlSession, command: commands.SetAskMode
) -> None:
    from relay.storage import config_edit  # imports tomlkit

    mode = "ask" if command.is_enabled else "allow"
    edit = partial(config_edit.set_config_value, "policy", "mode", mode)
    await hub.persistence.edit_file(CONFIG_FILE, edit)


@_register_handler
async def set_rule(hub: HubServices, session: ControlSession, command: commands.SetRule) -> None:
    from relay.storage import config_edit  # imports tomlkit

    sources = hub.relay.sources.list_by_app(command.app)
    source = sources[0] if sources else Source("", "tab", command.app)
    target = hub.relay.rules.create_target(source, "tools", command.tool)
    values = {key: value for key in RULE_KEYS if (value := getattr(command, key)) is not None}
    changes = {key: None if value == "default" else value for key, value in values.items()}
    await hub.persistence.edit_file(CONFIG_FILE, partial(config_edit.set_rule, target, changes))


@_register_handler
def accept_change(
    hub: HubServices, session: ControlSession, command: commands.AcceptChange
) -> None:
    if command.app is None:
        hub.relay.accept_all_tools()
        return
    apps = {source.app for source in hub.relay.sources.list_by_name(command.app)}
    if not apps:
        raise create_unknown_source_error(command.app)
    for app in apps:
        hub.relay.accept_tools(app, command.tool)


# Pairing


@_register_handler
async def allow_origin(
    hub: HubServices, session: ControlSession, command: commands.AllowOrigin
) -> None:
    await hub.persistence.edit_file(trust.TRUST_FILE, partial(trust.allow_origin, command.origin))


@_register_handler
async def revoke_origin(
    hub: HubServices, session: ControlSession, command: commands.RevokeOrigin
) -> None:
    await hub.persistence.edit_file(trust.TRUST_FILE, partial(trust.revoke_origin, command.origin))


@_register_handler
def approve_tab(hub: HubServices, session: ControlSession, command: commands.ApproveTab) -> None:
    hub.tabs.approve_tab(_get_tab(hub.relay, command.source))


@_register_handler
def unpair_tab(hub: HubServices, session: ControlSession, command: commands.UnpairTab) -> None:
    hub.tabs.unpair_tab(_get_tab(hub.relay, command.source))
    hub.persistence.save_overrides()


@_register_handler
def move_tab(hub: HubServices, session: ControlSession, command: commands.MoveTab) -> None:
    hub.relay.move_tab(_get_tab(hub.relay, command.source), validate_room_name(command.room))
    hub.persistence.save_overrides()


@_register_handler
def assign_tab(hub: HubServices, session: ControlSession, command: commands.AssignTab) -> None:
    tab = _get_tab(hub.relay, command.source)
    if (client := hub.relay.clients.by_id.get(command.client)) is None:
        raise UserError("That client has disconnected.")
    if client.room != tab.room:
        raise UserError(f"{client.name} is in another room. Move the tab there first.")
    hub.relay.assign_tab(client, tab)


@_register_handler
def create_link(hub: HubServices, session: ControlSession, command: commands.CreateLink) -> str:
    room = validate_room_name(command.room)
    return hub.relay.links.create_link_with_code(command.url, room, session.public_url)


@_register_handler
async def open_to_network(
    hub: HubServices, session: ControlSession, command: commands.OpenToNetwork
) -> int:
    port, close_listener = await hub.listeners.open_network_listener(
        command.host, command.port, command.certificate, command.key
    )
    session.close_callbacks.append(close_listener)
    host = f"[{command.public_host}]" if ":" in command.public_host else command.public_host
    session.public_url = f"{'wss' if command.certificate else 'ws'}://{host}:{port}"
    hub.relay.host.log_event("", f"Tabs with a pairing code are accepted at {session.public_url}.")
    return port


# The hub


@_register_handler
def reload_files(
    hub: HubServices, session: ControlSession, command: commands.ReloadConfiguration
) -> None:
    hub.persistence.reload_files()


@_register_handler
async def flush_history(
    hub: HubServices, session: ControlSession, command: commands.FlushHistory
) -> None:
    await hub.recorder.flush_history()


@_register_handler
async def clear_history(
    hub: HubServices, session: ControlSession, command: commands.ClearHistory
) -> None:
    await hub.recorder.clear_history()


@_register_handler
def stop_hub(hub: HubServices, session: ControlSession, command: commands.Stop) -> None:
    hub.lifetime.request_stop()


def _get_tab(relay: Relay, source_id: str) -> Source:
    if (source := relay.sources.by_id.get(source_id)) is None:
        raise create_unknown_source_error(source_id)
    if not source.is_tab:
        raise UserError(f"{source.title} is not a tab.")
    return source
