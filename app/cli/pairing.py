"""The commands that control pairing: allow, revoke, link and script."""

import argparse
import sys

from app.cli.arguments import CliCommand, add_room_option, create_argument_type
from app.cli.output import print_line
from relay.hub_client.control_client import ControlClient, send_if_running
from relay.protocol.hub.commands import CreateLink, ReloadConfiguration
from relay.sources.tabs.page_script import build_bookmarklet, build_page_script
from relay.storage import trust
from relay.util.origins import parse_origin


def _add_origin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("origin", metavar="ORIGIN", type=create_argument_type(parse_origin))


def _allow_origin(args: argparse.Namespace) -> int:
    origin = trust.allow_origin(args.origin)
    send_if_running(args.port, ReloadConfiguration())
    print(f"Tabs of {origin} now pair without approval.")
    return 0


def _revoke_origin(args: argparse.Namespace) -> int:
    origin = trust.revoke_origin(args.origin)
    send_if_running(args.port, ReloadConfiguration())
    print(f"{origin} is no longer trusted.")
    return 0


def _add_link_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", nargs="?", help="the page (default: the current app)")
    add_room_option(parser)


def _print_link(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port) as hub:
        print_line(hub.send_command(CreateLink(args.url, args.room)))
    return 0


def _add_script_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bookmarklet",
        action="store_true",
        help="print a bookmark URL that pairs any page's WebMCP tools with this port's hub",
    )


def _print_script(args: argparse.Namespace) -> int:
    sys.stdout.write(
        f"{build_bookmarklet(args.port)}\n" if args.bookmarklet else build_page_script(args.port)
    )
    return 0


COMMANDS = {
    "allow": CliCommand(
        "Allow an origin's tabs to pair, permanently and on every port.",
        _add_origin_argument,
        _allow_origin,
    ),
    "revoke": CliCommand(
        "Revoke an origin, disconnect its tabs and remove its tools.",
        _add_origin_argument,
        _revoke_origin,
    ),
    "link": CliCommand(
        "Print a pairing link. For a page with the page script, it contains a single-use code.",
        _add_link_arguments,
        _print_link,
    ),
    "script": CliCommand(
        "Print the page script, to host with your app, or a bookmarklet that adds it to any page.",
        _add_script_arguments,
        _print_script,
    ),
}
