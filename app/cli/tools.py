"""Print the catalog: each tool with its effect and its source."""

import argparse
import time

from app.cli.arguments import add_room_option
from app.cli.output import print_json, print_line, print_table
from relay.hub_client.control_client import ControlClient
from relay.protocol.hub.commands import GetCatalog, GetStatus
from relay.protocol.hub.records import ToolRecord

SERVER_START_TIMEOUT_SECONDS = 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with schemas")
    add_room_option(parser)


def run(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port, start=True) as hub:
        # A newly started hub may still be starting its servers.
        deadline = time.monotonic() + SERVER_START_TIMEOUT_SECONDS
        while True:
            status = hub.send_command(GetStatus())
            if time.monotonic() > deadline or all(
                source.state != "starting" for source in status.sources
            ):
                break
            time.sleep(0.02)
        tools = [tool for tool in hub.send_command(GetCatalog()).tools if tool.room == args.room]
    if args.json:
        print_json(tools)
    elif tools:
        print_table([_format_row(tool) for tool in tools])
    else:
        print_line(f"No tools yet. {status.next_step}")
    return 0


def _format_row(tool: ToolRecord) -> tuple[str, ...]:
    notes = [
        tool.effect + (" or less" if tool.depends_on_arguments else ""),
        "effect unknown" * (not tool.is_effect_known),
        tool.decision or "",
        "no confirmation" * (tool.confirm is False),
        "hidden" * tool.hidden,
        "remembered" * (not tool.live),
        "changed" * bool(tool.previous_definition),
    ]
    summary = tool.definition.get("description", "").strip().partition("\n")[0]
    return tool.name, ", ".join(filter(None, notes)), tool.app, summary
