"""Create, list and revoke bearer tokens for `tabrelay http`. A change applies immediately."""

import argparse
import sys
import time

from app.cli.arguments import add_common_options, create_argument_type
from app.cli.output import print_json, print_line, print_table
from relay.hub_client.control_client import send_if_running
from relay.protocol.hub.commands import ReloadConfiguration
from relay.protocol.rooms import validate_room_name
from relay.storage import tokens


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="ACTION")

    create_parser = subparsers.add_parser("create", help="create a token and print it once")
    create_parser.add_argument(
        "name",
        metavar="NAME",
        type=create_argument_type(tokens.validate_token_name),
        help="shown with the token's calls",
    )
    create_parser.add_argument(
        "--room",
        type=create_argument_type(validate_room_name),
        default="",
        metavar="NAME",
        help="restrict it to the tabs and servers of this room",
    )
    create_parser.add_argument(
        "--read-only", action="store_true", help="restrict it to listing and running reads"
    )
    create_parser.set_defaults(action=_create_token)

    list_parser = subparsers.add_parser("list", help="print the tokens' names and restrictions")
    list_parser.add_argument("--json", action="store_true", help="print JSON")
    list_parser.set_defaults(action=_list_tokens)

    revoke_parser = subparsers.add_parser(
        "revoke", help="revoke a token and disconnect its clients"
    )
    revoke_parser.add_argument("name", metavar="NAME")
    revoke_parser.set_defaults(action=_revoke_token)

    for subparser in (create_parser, list_parser, revoke_parser):
        add_common_options(subparser)


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


def _create_token(args: argparse.Namespace) -> None:
    print(tokens.create_token(args.name, args.room, read_only=args.read_only), flush=True)
    print("Only its hash is stored, so it cannot be shown again.", file=sys.stderr)


def _describe_token(token: tokens.Token) -> dict[str, object]:
    return {
        "name": token.name,
        "room": token.room,
        "read_only": token.read_only,
        "created": token.created_at,
    }


def _list_tokens(args: argparse.Namespace) -> None:
    stored_tokens = tokens.load_tokens()
    if args.json:
        print_json([_describe_token(token) for token in stored_tokens])
    elif not stored_tokens:
        print_line("There are no tokens. `tabrelay token create NAME` creates one.")
    else:
        print_table([("NAME", "ACCESS", "ROOM", "CREATED"), *map(_format_row, stored_tokens)])


def _format_row(token: tokens.Token) -> tuple[str, ...]:
    access = "read" if token.read_only else "read, write"
    created = time.strftime("%Y-%m-%d %H:%M", time.localtime(token.created_at))
    return token.name, access, token.room or "-", created


def _revoke_token(args: argparse.Namespace) -> None:
    tokens.revoke_token(args.name)
    send_if_running(args.port, ReloadConfiguration())
    print_line(f"Revoked {args.name}.")
