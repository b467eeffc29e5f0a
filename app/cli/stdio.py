"""Serve one MCP client on standard input and output. This is what a client launches."""

import argparse

from app.cli.arguments import add_room_option, create_argument_type
from relay.proxies.stdio import serve_stdio
from relay.util.origins import parse_origin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--origin",
        type=create_argument_type(parse_origin),
        metavar="URL",
        help="the origin of the pairing link; it is trusted while this client is connected",
    )
    parser.add_argument(
        "--read-only",
        action="store_true",
        help="list and run only reads, even if read-only mode is off",
    )
    add_room_option(parser)


def run(args: argparse.Namespace) -> int:
    return serve_stdio(
        args.port, room=args.room, read_only=args.read_only, origin=args.origin or ""
    )
