"""Call a tool and print its result. Exits 1 if the call failed or was refused."""

import argparse
import sys
from typing import Any

from app.cli.arguments import add_room_option, parse_json_object
from app.cli.output import print_json, print_line
from relay.hub_client.control_client import ControlClient
from relay.protocol import jsonrpc
from relay.protocol.hub.commands import SubmitCall
from relay.util.errors import UserError
from relay.util.text import escape_control_characters, format_note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tool", metavar="TOOL")
    parser.add_argument(
        "arguments",
        metavar="JSON",
        nargs="?",
        type=parse_json_object,
        help="the arguments, or - to read them from standard input",
    )
    parser.add_argument("--tab", metavar="ID", help="the tab to call, if several have the tool")
    parser.add_argument("--json", action="store_true", help="print the complete MCP result")
    add_room_option(parser)


def run(args: argparse.Namespace) -> int:
    params = {"name": args.tool, "arguments": args.arguments or {}}
    with ControlClient.open(args.port, start=True) as hub:
        outcome = hub.send_command(SubmitCall(params, room=args.room, tab=args.tab))
    result, error = jsonrpc.decode_raw(outcome.result), jsonrpc.decode_raw(outcome.error)
    notes = [format_note(note) for note in outcome.notes]
    if args.json and result and isinstance(result.get("content"), list):
        result["content"] += [{"type": "text", "text": note} for note in notes]
    else:
        for note in notes:
            print(escape_control_characters(note), file=sys.stderr)
    if args.json:
        print_json({"error": error} if error else result)
    elif error:
        raise UserError(f"{error['message']} (error {error['code']})")
    else:
        _print_result(result)
    return 0 if outcome.ok else 1


def _print_result(result: dict[str, Any]) -> None:
    content = result.get("content")
    if not isinstance(content, list) or not content:
        print_json(result.get("structuredContent", result))
        return
    for block in content:
        if isinstance(block, dict) and isinstance(block.get("text"), str):
            print_line(block["text"])
        elif isinstance(block, dict) and isinstance(block.get("data"), str):
            size = len(block["data"]) * 3 // 4
            print_line(f"[{block.get('mimeType')}, {size:,} bytes; --json prints it]")
        else:
            print_json(block)
