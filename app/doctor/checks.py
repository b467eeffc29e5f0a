"""Checks each component in order, continuing after a failure so that one run reports all."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from app.doctor.configs import LaunchConfig, check_configs, has_same_home
from app.doctor.finding import Finding
from app.doctor.port_forwarding import check_port_forwarding
from app.doctor.probe import ProbeClient
from app.install.entry import StdioOptions, create_entry, get_command
from app.install.targets import TARGETS
from relay import DEFAULT_PORT, VERSION
from relay.hub_client.control_client import ControlClient
from relay.protocol import jsonrpc
from relay.protocol.hub.commands import GetCatalog, GetStatus
from relay.protocol.hub.records import UNBLOCK_INSTRUCTION, SourceRecord, Status, ToolRecord
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import ErrorCode
from relay.schema.validator import ArgumentValidator
from relay.storage.config_file import load_settings
from relay.util.errors import UserError
from relay.util.text import truncate_text

_CALL_TIMEOUT_SECONDS = 10
_RELAY_ERROR_PREFIXES = tuple(f'{{"error":"{code}"' for code in get_args(ErrorCode))
# A tab that was waiting for a hub needs time to reconnect to a newly started one.
_DEFAULT_TAB_TIMEOUT_SECONDS = 3.0
_BROWSER_PERMISSION_HINT = (
    "If it is already open, allow local network access when the browser prompts. Brave's Shields"
    " block that, and Safari refuses it from https pages."
)


def run_checks(
    port: int | None, client: str | None, path: Path | None, tab_timeout: float | None
) -> Iterator[Finding]:
    """`port` defaults to the first entry's. `tab_timeout` is the seconds to wait for a tab."""
    config_findings, launch_configs = check_configs(client, path)
    port = port or (launch_configs[0].port if launch_configs else DEFAULT_PORT)
    initial_status = _get_status_if_running(port)
    yield from config_findings or [_check_connected_clients(initial_status)]
    yield _check_settings()
    with contextlib.ExitStack() as stack:
        probe, launch_config = None, LaunchConfig("", create_entry(StdioOptions(port=port)))
        for candidate in _select_launch_configs(launch_configs, port) or [launch_config]:
            finding, started_probe = _check_launch(candidate, stack)
            yield finding
            if started_probe and not probe:
                probe, launch_config = started_probe, candidate
        for other_port in {candidate.port for candidate in launch_configs} - {port}:
            detail = f"An entry uses port {other_port}, but port {port} was checked."
            yield Finding("launch", "note", detail, f"Run `tabrelay doctor -p {other_port}`.")
        try:
            hub = stack.enter_context(ControlClient.open(port, start=True))
            tab_timeout = (
                (0 if initial_status else _DEFAULT_TAB_TIMEOUT_SECONDS)
                if tab_timeout is None
                else tab_timeout
            )
            status = _wait_for_tab(hub, launch_config.room, tab_timeout)
            tools = hub.send_command(GetCatalog()).tools
        except UserError as error:
            yield Finding("hub", "broken", f"No hub responds for port {port}.", str(error))
            for component in ("port", "tab", "round trip"):
                yield Finding(component, "unchecked", "It requires the hub.")
        else:
            yield from _check_hub(status)
            for warning in status.rule_warnings:
                yield Finding("rules", "broken" if warning.is_unsafe else "note", warning.message)
            yield from _check_tabs(status, launch_config.room, probe)
            yield _check_round_trip(
                probe, status, [tool for tool in tools if tool.room == launch_config.room]
            )
    yield from check_port_forwarding(port)


def _get_status_if_running(port: int) -> Status | None:
    try:
        with ControlClient.open(port) as hub:
            return hub.send_command(GetStatus())
    except UserError:
        return None


def _check_connected_clients(status: Status | None) -> Finding:
    """Without a config entry, a connected client shows that one is configured elsewhere."""
    clients = status.clients if status else []
    if names := sorted({client.name for client in clients if client.kind in ("stdio", "http")}):
        return Finding(
            "config", "ok", f"No entry in the default files. Connected: {', '.join(names)}."
        )
    next_step = f"Run `tabrelay install CLIENT` with one of {', '.join(TARGETS)}."
    return Finding("config", "broken", "No client's config has an entry for tabrelay.", next_step)


def _check_settings() -> Finding:
    try:
        load_settings()
    except UserError as error:
        return Finding("settings", "broken", str(error), "Fix it; the hub reloads it.")
    return Finding("settings", "ok", "config.toml is valid.")


def _select_launch_configs(launch_configs: list[LaunchConfig], port: int) -> list[LaunchConfig]:
    """Exclude entries with another TABRELAY_HOME, whose hub would occupy `port`."""
    return [
        launch_config
        for launch_config in launch_configs
        if launch_config.port == port and has_same_home(launch_config)
    ]


def _check_launch(
    launch_config: LaunchConfig, stack: contextlib.ExitStack
) -> tuple[Finding, ProbeClient | None]:
    target = TARGETS.get(launch_config.client)
    entry_label = f"{target.title}'s entry" if target else get_command(launch_config.entry)[0]
    next_step = (
        f"Run `tabrelay install {launch_config.client}`." if target else "Install tabrelay again."
    )
    start_time = time.monotonic()
    try:
        probe = ProbeClient(
            launch_config.entry, has_shell_path=bool(target and target.has_shell_path)
        )
        stack.callback(probe.close)
        server_info = probe.initialize().get("serverInfo")
    except UserError as error:
        return Finding("launch", "broken", f"{entry_label}: {str(error).strip()}", next_step), None
    if not isinstance(server_info, dict) or server_info.get("name") != "tabrelay":
        return Finding(
            "launch", "broken", f"{entry_label} starts a different MCP server.", next_step
        ), None
    duration = f"{(time.monotonic() - start_time) * 1000:.0f} ms"
    return Finding(
        "launch", "ok", f"{entry_label} starts with a minimal environment, in {duration}."
    ), probe


def _wait_for_tab(hub: ControlClient, room: str, timeout: float) -> Status:
    deadline = time.monotonic() + timeout
    while True:
        status = hub.send_command(GetStatus())
        is_paired = any(source.state == "ready" for source in _list_room_sources(status, room))
        if is_paired or not status.listening or time.monotonic() >= deadline:
            return status
        time.sleep(0.1)


def _list_room_sources(status: Status, room: str) -> list[SourceRecord]:
    return [
        source
        for source in status.sources
        if source.kind != "reference"
        and source.room in (room, None)
        and source.state != "remembered"
    ]


def _check_hub(status: Status) -> Iterator[Finding]:
    detail = f"Version {status.version}, process {status.pid}."
    if status.version == VERSION:
        yield Finding("hub", "ok", detail + " Read-only is on." * status.read_only)
    else:
        next_step = "Run `tabrelay stop`, then `tabrelay install` again for each client."
        yield Finding("hub", "broken", f"{detail} This is {VERSION}.", next_step)
    reported_messages = {status.next_step, _check_settings().detail}
    for error in status.errors:
        if not any(message in error for message in reported_messages):
            yield Finding("hub", "note", error)
    for client in status.clients:
        if client.blocked:
            yield Finding("hub", "broken", client.describe_block(), UNBLOCK_INSTRUCTION)
    if status.listening:
        yield Finding("port", "ok", f"The hub listens on 127.0.0.1:{status.port}.")
    else:
        yield Finding(
            "port", "broken", f"The hub cannot listen on port {status.port}.", status.next_step
        )


def _check_tabs(status: Status, room: str, probe: ProbeClient | None) -> Iterator[Finding]:
    sources = _list_room_sources(status, room)
    yield from map(_check_source, sources)
    for rejection in status.rejected_origins:
        next_step = (
            f"If you trust it, run `tabrelay allow {rejection.origin}`." * rejection.allowable
        )
        detail = f"{rejection.origin} was rejected. {rejection.reason}"
        yield Finding("tab", "note" if sources else "broken", detail, next_step)
    if any(source.kind == "tab" for source in sources):
        return
    if not status.listening:
        yield Finding("tab", "unchecked", "It requires the port.")
        return
    link = _fetch_pairing_link(probe) or status.link
    if not link and (sources or status.rejected_origins):
        return
    next_step = f"Open {link or 'the app in a browser.'}"
    other_room_tab_ids = [
        tab.id for tab in status.sources if tab.state == "ready" and tab.room not in (room, None)
    ]
    if other_room_tab_ids:
        next_step += (
            f"\nOr move a tab from another room in the dashboard: {', '.join(other_room_tab_ids)}."
        )
    else:
        next_step += f"\n{_BROWSER_PERMISSION_HINT}"
    room_suffix = f" in the room {room}" if room else ""
    yield Finding(
        "tab", "note" if sources else "broken", f"No tab is paired{room_suffix}.", next_step
    )


def _check_source(source: SourceRecord) -> Finding:
    name = f"{source.id} ({source.app})"
    next_steps = {
        "unresponsive": "Bring the tab to the foreground.",
        "unapproved": "Approve it in the dashboard: run `tabrelay`.",
        "failed": "See its output in the dashboard's log: run `tabrelay`.",
    }
    if source.state != "ready":
        next_step = next_steps.get(source.state, "Reload it, or try again in a moment.")
        return Finding(
            source.kind, "broken", f"{name} is {source.state}. {source.detail}".strip(), next_step
        )
    if not source.consent:
        next_step = "Enable it in the dashboard: run `tabrelay`."
        return Finding(source.kind, "broken", f"{name} has control disabled.", next_step)
    summary = f"{name} offers {source.tools} tool{'s' * (source.tools != 1)}."
    return Finding(source.kind, "ok", " ".join([summary, *source.errors[:5]]))


def _fetch_pairing_link(probe: ProbeClient | None) -> str:
    """Return the link that the entry's client receives, which has its origin and room."""
    if probe is None:
        return ""
    try:
        return str(jsonrpc.decode(_get_result_text(_call_tool(probe, "relay_status")))["link"])
    except (UserError, ValueError, KeyError):
        return ""


def _check_round_trip(
    probe: ProbeClient | None, status: Status, tools: list[ToolRecord]
) -> Finding:
    if probe is None:
        return Finding("round trip", "unchecked", "It requires an entry that launches.")
    ready_sources = {source.id: source for source in status.sources if source.state == "ready"}
    available_tools = [
        tool for tool in tools if len(tool.sources) == 1 and tool.sources[0] in ready_sources
    ]
    tool = next(
        (
            candidate
            for candidate in available_tools
            if _is_safe_to_call(candidate, ready_sources[candidate.sources[0]])
        ),
        None,
    )
    name = tool.name if tool else "relay_status"
    start_time = time.monotonic()
    try:
        result = _call_tool(probe, name)
    except UserError as error:
        next_step = (
            "Bring the tab to the foreground, or reload it." if tool else "Run `tabrelay stop`."
        )
        return Finding("round trip", "broken", f"{name}: {str(error).strip()}", next_step)
    timing = f"{name} responded in {(time.monotonic() - start_time) * 1000:.0f} ms"
    # An error from the tool itself, unlike a relay error, proves a complete round trip.
    if result.get("isError") and _get_result_text(result).startswith(_RELAY_ERROR_PREFIXES):
        next_step = f"Try it with `tabrelay call {name}`, and watch it in the dashboard."
        return Finding(
            "round trip",
            "broken",
            f"{timing}: {truncate_text(_get_result_text(result), 300)}",
            next_step,
        )
    if tool:
        return Finding("round trip", "ok", f"{timing}, from {tool.sources[0]}.")
    if not any(source.kind != "reference" for source in ready_sources.values()):
        return Finding("round trip", "unchecked", f"{timing}. A full check requires a tab.")
    return Finding("round trip", "ok", f"{timing}. No app tool is known to be safe to call.")


def _is_safe_to_call(tool: ToolRecord, source: SourceRecord) -> bool:
    """Whether `tool` is a read with no required arguments that policy allows without approval."""
    return (
        tool.effect == "read"
        and tool.decision in (None, "allow")
        and source.kind != "reference"
        and source.consent
        and all(source.groups.values())
        and not ArgumentValidator(tool.definition["inputSchema"]).list_issues({})
    )


def _call_tool(probe: ProbeClient, name: str) -> Json:
    return probe.send_request("tools/call", {"name": name, "arguments": {}}, _CALL_TIMEOUT_SECONDS)


def _get_result_text(result: Json) -> str:
    return " ".join(block.get("text", "") for block in result.get("content", []))
