"""List, follow, export or clear the calls that a port's hub has recorded."""

import argparse
import re
import sys
import time
from collections.abc import Iterator
from shutil import get_terminal_size

from rich.cells import cell_len

from app.cli.output import apply_colour, pad_column, truncate_to_width
from relay.hub_client.control_client import ControlClient, HubNotRunningError, send_if_running
from relay.protocol.hub import commands
from relay.protocol.hub.records import CallRecord
from relay.storage.config_file import load_settings
from relay.storage.history import files
from relay.storage.history.export import encode_export_line, mask_call
from relay.storage.history.filter import CallFilter
from relay.storage.history.follower import HistoryFollower
from relay.storage.history.reader import HistoryReader
from relay.storage.history.redaction import Redactor
from relay.util.errors import UserError
from relay.util.text import escape_control_characters

DEFAULT_LIMIT = 50
POLL_INTERVAL_SECONDS = 0.2
_PAGE_SIZE = 2000
_COLOUR_CODES = {"ok": 32, "failed": 31, "refused": 33, "unknown": 35, "cancelled": 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "terms",
        nargs="*",
        metavar="WORD",
        help="free text, or tool:, status:, client:, source:, room: or effect: and a value; "
        "a leading minus negates the term",
    )
    parser.add_argument(
        "-n",
        "--limit",
        type=_parse_limit,
        metavar="N",
        help=f"only the newest N calls (default: {DEFAULT_LIMIT}, or all with --json)",
    )
    parser.add_argument(
        "-f", "--follow", action="store_true", help="keep printing calls as they finish"
    )
    parser.add_argument(
        "--json", action="store_true", help="export as JSON Lines, with arguments and results"
    )
    parser.add_argument("--no-mask", action="store_true", help="do not mask secrets")
    parser.add_argument("--clear", action="store_true", help="delete all of this port's history")
    parser.set_defaults(usage_error=parser.error)


def preprocess_argv(argv: list[str]) -> list[str]:
    """Replace `-status:ok`, an unknown option to argparse, with the equivalent `!status:ok`."""
    return [re.sub(r"^-(?=[a-z]+:)", "!", argument) for argument in argv]


def run(args: argparse.Namespace) -> int:

    if args.clear:
        if args.terms or args.follow or args.json or args.limit is not None:
            args.usage_error(
                "--clear deletes the entire history, so it accepts no filter or other options"
            )
        return _clear_history(args.port)
    send_if_running(args.port, commands.FlushHistory())
    reader, call_filter = HistoryReader(args.port), CallFilter.parse(" ".join(args.terms))
    limit = args.limit if args.limit is not None or args.json else DEFAULT_LIMIT
    follower = HistoryFollower(reader)
    redactor = None if args.no_mask else Redactor()
    printed_count = 0
    for calls in _read_pages(reader, call_filter, limit, follower.newest_id):
        # With --follow, a call that is still open is printed once, when it finishes.
        printed_calls = [
            call for call in calls if not (args.follow and call.id in follower.open_ids)
        ]
        _print_calls(printed_calls, reader, redactor, args.json)
        printed_count += len(calls)
    if not args.follow:
        is_truncated = args.limit is None and printed_count == limit
        _print_count_note(reader, call_filter, printed_count, is_truncated=is_truncated)
        return 0
    try:
        while True:
            calls = list(filter(call_filter.matches, follower.read_finished_calls()))
            _print_calls(calls, reader, redactor, args.json)
            time.sleep(POLL_INTERVAL_SECONDS)
    except KeyboardInterrupt:
        return 0


def _parse_limit(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of calls, such as 20")
    return int(text)


def _read_pages(
    reader: HistoryReader, call_filter: CallFilter, limit: int | None, newest_id: int
) -> Iterator[list[CallRecord]]:
    """Yield pages of the matching calls with ids up to `newest_id`, oldest first."""
    if limit is not None:
        yield reader.read_page(call_filter, newest_id + 1, limit)[::-1]
        return
    last_id = -1
    while calls := [
        call for call in reader.read_since(call_filter, last_id, _PAGE_SIZE) if call.id <= newest_id
    ]:
        yield calls
        last_id = calls[-1].id


def _print_calls(
    calls: list[CallRecord], reader: HistoryReader, redactor: Redactor | None, as_json: bool
) -> None:

    if as_json:
        for call, body in zip(calls, reader.read_bodies([call.id for call in calls]), strict=True):
            sys.stdout.buffer.write(encode_export_line(call, body, redactor))
    elif calls:
        print(
            "\n".join(_format_rows(_mask_records(calls, reader, redactor) if redactor else calls))
        )
    sys.stdout.flush()


def _mask_records(
    calls: list[CallRecord], reader: HistoryReader, redactor: Redactor
) -> list[CallRecord]:

    # The key that marks a value as secret may be beyond the preview, or in the tool's schema.
    bodies = reader.read_bodies([call.id for call in calls], ("arguments", "secret_names"))
    return [mask_call(call, body, redactor)[0] for call, body in zip(calls, bodies, strict=True)]


def _format_rows(calls: list[CallRecord]) -> Iterator[str]:

    is_terminal = sys.stdout.isatty()
    today = time.strftime("%Y-%m-%d ")
    start_times = [
        time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(call.started)) for call in calls
    ]
    if is_terminal and all(start_time.startswith(today) for start_time in start_times):
        start_times = [start_time.removeprefix(today) for start_time in start_times]
    clients = pad_column([escape_control_characters(call.client) for call in calls], 11, 24)
    tools = pad_column([escape_control_characters(call.tool) for call in calls], 16, 32)
    for call, start_time, client, tool in zip(calls, start_times, clients, tools, strict=True):
        state = f"{call.state:9}"
        prefix = f"{start_time}  {client}  {tool}  "
        duration = f" {_format_duration(call.seconds):>8}  "
        reason = "" if call.state == "ok" else call.code or call.message
        detail = escape_control_characters(
            "  ".join(text for text in (reason, call.preview) if text)
        )
        if is_terminal:
            available_width = get_terminal_size().columns - cell_len(prefix + state + duration)
            detail = truncate_to_width(detail, available_width)
        state = apply_colour(state, _COLOUR_CODES.get(call.state, 36))
        yield (prefix + state + duration + detail).rstrip()


def _format_duration(seconds: float | None) -> str:
    if not seconds:
        return ""
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _print_count_note(
    reader: HistoryReader, call_filter: CallFilter, printed_count: int, *, is_truncated: bool
) -> None:
    """Print to stderr why the list is empty or truncated."""

    if is_truncated and (total_count := reader.count_calls(call_filter)) > printed_count:
        print(
            f"The newest {printed_count} of {total_count:,} calls. -n shows more.", file=sys.stderr
        )
    elif not printed_count and (total_count := reader.count_calls()):
        if call_filter:
            print(f"No match among {total_count:,} calls.", file=sys.stderr)
    elif not printed_count:
        try:
            is_disabled = not load_settings().history.enabled
        except UserError:
            is_disabled = False
        print(
            "History is disabled in config.toml." if is_disabled else "No calls yet.",
            file=sys.stderr,
        )


def _clear_history(port: int) -> int:

    try:
        with ControlClient.open(port, start=False) as hub:
            hub.send_command(commands.ClearHistory())
            errors = hub.send_command(commands.GetStatus()).errors
        if clear_errors := [text for text in errors if text.startswith("Cannot clear history")]:
            raise UserError(clear_errors[0])
    except HubNotRunningError:
        try:
            files.erase_history(port)
        except OSError as error:
            raise UserError(f"Cannot clear history: {error}. Delete it manually.") from None
    print("History is cleared.")
    return 0
