"""Converts the core's state into the records that the dashboard and the CLI show."""

import os

from relay import VERSION
from relay.core.model.catalog_entry import CatalogEntry
from relay.core.model.client import Client
from relay.core.model.effects import READ_ONLY_EFFECTS
from relay.core.model.source import Source
from relay.core.relay import Relay
from relay.core.routing.guidance import describe_collisions
from relay.protocol.hub import records
from relay.protocol.rooms import Scope


def create_status(relay: Relay) -> records.Status:
    catalog, settings = relay.sources.get_catalog(Scope()), relay.config.settings
    return records.Status(
        version=VERSION,
        pid=os.getpid(),
        port=relay.config.port,
        listening=relay.health.is_listening,
        read_only=relay.policy.is_read_only,
        ask_mode=settings.policy.mode == "ask",
        history=settings.history.enabled,
        link=relay.links.create_link(None),
        next_step=relay.guidance.describe_next_step(None),
        tools=len(catalog.tools),
        catalog_hash=catalog.checksum,
        clients=[_create_client_record(relay, client) for client in relay.clients.by_id.values()],
        sources=[_create_source_record(relay, source) for source in relay.sources.by_id.values()],
        rejected_origins=[
            records.RejectedOriginRecord(
                origin=origin,
                reason=rejection.reason,
                allowable=rejection.is_allowable,
                attempts=rejection.attempt_count,
                last=rejection.last_attempt_at,
            )
            for origin, rejection in relay.pairing.rejected_origins.items()
        ],
        trusted=relay.pairing.trust.origins,
        held_count=len(relay.calls.list_held_calls()),
        errors=list(relay.health.errors.values()),
        rule_warnings=relay.rules.get_warnings(),
    )


def create_catalog_event(relay: Relay) -> records.CatalogEvent:
    tools, items = [], []
    for room in relay.sources.list_rooms():
        catalog = relay.sources.get_catalog(Scope(room))
        client_repairs = _list_client_repairs(relay, room)
        tools += [
            _create_tool_record(relay, room, entry, client_repairs.get(entry.name, []))
            for entry in catalog.tools.values()
        ]
        items += [
            records.ItemRecord(
                kind=kind,
                name=entry.name,
                room=room,
                app=entry.app,
                definition=entry.sources[0].items[kind][entry.original_name],
            )
            for kind, entries in catalog.entries.items()
            if kind != "tools"
            for entry in entries.values()
        ]
    return records.CatalogEvent(tools=tools, items=items)


def _create_client_record(relay: Relay, client: Client) -> records.ClientRecord:
    return records.ClientRecord(
        id=client.id,
        name=client.name,
        kind=client.kind,
        room=client.room,
        read_only=client.is_read_only,
        protocol=client.protocol,
        profile=client.profile.name,
        tabs=list(client.tab_ids.values()),
        blocked="" if client.is_interactive else relay.affinity.describe_ambiguity(client),
    )


def _create_source_record(relay: Relay, source: Source) -> records.SourceRecord:
    groups = source.profile.groups if source.profile else {}
    catalog = relay.sources.get_catalog(Scope(source.room or ""))
    pause_detail = "The user has paused the agent in the page." if source.page.is_paused else ""
    return records.SourceRecord(
        id=source.id,
        kind=source.kind,
        app=source.app,
        title=source.title,
        room=source.room,
        state=source.state,
        detail=source.detail or pause_detail,
        claimed_origin=source.page.claimed_origin,
        visible=source.page.is_visible,
        ping_ms=source.ping_ms,
        tools=len(source.tools),
        consent=relay.consent.is_on(source),
        groups={group: relay.consent.is_on(source, group) for group in groups},
        errors=[*source.list_errors(), *describe_collisions(catalog, source.app)],
        reference=source.offered_bundle,
    )


def _list_client_repairs(relay: Relay, room: str) -> dict[str, list[str]]:
    """How each tool was adapted for the clients in `room`."""
    descriptions: dict[str, list[str]] = {}
    for client in relay.clients.by_id.values():
        if client.room == room and client.protocol and not client.is_interactive:
            tool_list = relay.tool_lists.get_tool_list(client, client.protocol)
            for name, repairs in tool_list.repairs.items():
                lines = descriptions.setdefault(name, [])
                lines += (f"For {client.name}: {repair}" for repair in repairs)
    return {name: list(dict.fromkeys(lines)) for name, lines in descriptions.items()}


def _create_tool_record(
    relay: Relay, room: str, entry: CatalogEntry, client_repairs: list[str]
) -> records.ToolRecord:
    source, tool = entry.sources[0], entry.tool
    tool_policy = relay.rules.get_tool_policy(source, tool)
    renames = [f"It is listed as {entry.name}"] if entry.name != entry.original_name else []
    return records.ToolRecord(
        name=entry.name,
        source_tool_name=entry.original_name,
        room=room,
        app=entry.app,
        sources=[source.id for source in entry.sources],
        definition=tool.definition,
        effect=tool_policy.max_effect,
        depends_on_arguments=tool_policy.min_effect != tool_policy.max_effect,
        is_effect_known=tool_policy.is_effect_known,
        effect_reason=tool_policy.effect_reason,
        decision=tool_policy.get_default("decision"),
        confirm=tool_policy.get_default("confirm"),
        hidden=relay.policy.is_read_only and tool_policy.min_effect not in READ_ONLY_EFFECTS,
        live=source.is_connected,
        repairs=[*renames, *tool.repairs, *client_repairs],
        validation=relay.rules.get_validation_mode(source),
        previous_definition=relay.baselines.get_previous_definition(source, tool),
    )
