"""The command interface, and the options and argument types that commands share."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from relay import DEFAULT_PORT, VERSION
from relay.protocol.rooms import validate_room_name
from relay.util.errors import UserError
from relay.util.text import escape_control_characters


class CliCommand(NamedTuple):
    """`run` returns the exit code or raises `UserError`. `preprocess_argv` runs before parsing."""

    description: str | None
    add_arguments: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], int]
    preprocess_argv: Callable[[list[str]], list[str]] | None = None


def add_common_options(parser: argparse.ArgumentParser) -> None:
    """Add --port and --version. Each subparser needs them too."""
    parser.add_argument(
        "-p",
        "--port",
        type=_parse_port,
        default=argparse.SUPPRESS,
        help=f"the port that tabs pair on, which selects the hub (default {DEFAULT_PORT})",
    )
    parser.add_argument("-v", "--version", action="version", version=f"tabrelay {VERSION}")


def add_room_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--room",
        type=create_argument_type(validate_room_name),
        default=os.environ.get("TABRELAY_ROOM", ""),
        metavar="NAME",
        help="use only the tabs of this room (default: TABRELAY_ROOM)",
    )


def create_argument_type(parse: Callable[[str], str]) -> Callable[[str], str]:
    """Wrap `parse` as an argparse type that reports a `UserError` as a usage error."""

    def parse_argument(text: str) -> str:
        try:
            return parse(text)
        except UserError as error:
            raise argparse.ArgumentTypeError(escape_control_characters(str(error))) from None

    return parse_argument


def parse_json_object(text: str) -> dict[str, object]:
    """An argparse type: a JSON object, or - to read one from standard input."""
    from relay.protocol import jsonrpc  # Loads msgspec, which `tabrelay stdio` must not.

    data = sys.stdin.buffer.read() if text == "-" else os.fsencode(text)
    try:
        value = jsonrpc.decode(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise argparse.ArgumentTypeError(
            f"the JSON is not UTF-8 (byte 0x{error.object[error.start]:02x} at offset"
            f" {error.start}). Convert it to the UTF-8 encoding; nothing was sent"
        ) from None
    except (ValueError, RecursionError) as error:
        value = error
    if not isinstance(value, dict):
        reason = value if isinstance(value, Exception) else "The JSON is not an object"
        raise argparse.ArgumentTypeError(f"""{reason}. Give an object such as '{{"id": "a"}}'""")
    return value


def _parse_port(text: str) -> int:
    if not (text.isdecimal() and len(text) < 6 and 0 < int(text) < 65536):
        raise argparse.ArgumentTypeError(
            f"{escape_control_characters(text)} is not a port from 1 to 65535"
        )
    return int(text)
