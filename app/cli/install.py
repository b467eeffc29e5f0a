"""Add tabrelay to an MCP client's config, or remove it."""

import argparse
import shlex
import sys
from pathlib import Path

from app.cli.arguments import create_argument_type
from app.install.config_file import ClientConfigFile, format_standalone_config
from app.install.entry import ENTRY_NAME, StdioOptions, get_command
from app.install.targets import TARGETS
from relay.protocol.rooms import validate_room_name
from relay.util.origins import parse_origin
from relay.util.text import escape_control_characters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("client", choices=TARGETS, metavar="CLIENT", help=", ".join(TARGETS))
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--print", action="store_true", help="print the entry and write nothing")
    action.add_argument("--remove", action="store_true", help="remove the entry")
    parser.add_argument("--file", type=Path, help="another config file, such as a project's")
    parser.add_argument(
        "-o",
        "--origin",
        type=create_argument_type(parse_origin),
        metavar="URL",
        help="the app that this client drives",
    )
    parser.add_argument(
        "--room",
        type=create_argument_type(validate_room_name),
        metavar="NAME",
        help="this client's room",
    )
    parser.add_argument(
        "--read-only", action=argparse.BooleanOptionalAction, help="restrict this client to reads"
    )


def run(args: argparse.Namespace) -> int:
    target = TARGETS[args.client]
    port = args.port if args.has_explicit_port else None
    options = StdioOptions(port, args.origin, args.room, args.read_only)
    if args.print:
        print(f"For {args.file or target.get_path()}:", file=sys.stderr)
        print(format_standalone_config(target, options), end="")
        return 0
    config_file = ClientConfigFile(target, args.file)
    text = (
        config_file.format_without_entry()
        if args.remove
        else config_file.format_with_entry(options)
    )
    if not config_file.differs_from(text):
        state = "has no entry named" if args.remove else "already has this entry for"
        print(f"{config_file.path} {state} {ENTRY_NAME}.")
    else:
        backup_path = config_file.write_text(text)
        print(
            f"{'Removed tabrelay from' if args.remove else 'Added tabrelay to'} {config_file.path}"
        )
        if backup_path:
            print(f"The previous file is backed up as {backup_path.name}")
    if args.remove:
        return 0
    config_file = ClientConfigFile(target, args.file)
    command = shlex.join(get_command(config_file.get_entries()[ENTRY_NAME]))
    print(escape_control_characters(f"{target.title} will run: {command}"))
    for warning in config_file.list_warnings():
        print(f"Warning: {escape_control_characters(warning)}", file=sys.stderr)
    print(f"{target.restart_instruction}. `tabrelay doctor {args.client}` checks the connection.")
    return 0
