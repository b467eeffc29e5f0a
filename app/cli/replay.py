"""Run exported calls again, and report which responses differ."""

import argparse
import sys
from collections import Counter
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import UNSET

from app.cli.arguments import create_argument_type
from relay.core.model.source import TAB_ID_PREFIX
from relay.hub_client.control_client import ControlClient
from relay.protocol.hub import commands
from relay.protocol.hub.commands import CallOutcome
from relay.protocol.jsonrpc import decode_raw, encode
from relay.protocol.rooms import validate_room_name
from relay.storage.history.export import ExportedCall, read_export
from relay.util.errors import UserError
from relay.util.json_diff import Difference, diff_responses
from relay.util.secrets import contains_mask, mask_secrets, mask_text
from relay.util.text import escape_control_characters, truncate_text

MAX_PRINTED_DIFFERENCES = 5
_FAILURE_STATUSES = ("differs", "failed", "refused")


class ReplayResult(NamedTuple):
    status: str  # same, differs, ran, failed, skipped or refused
    reason: str = ""
    differences: tuple[Difference, ...] = ()
    should_stop: bool = False


_CONFIRMATION_REQUIRED = ReplayResult("refused", "it is destructive: --confirm runs it")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="from `tabrelay history --json`; - is stdin")
    parser.add_argument("--writes", action="store_true", help="also run calls that write")
    parser.add_argument(
        "--confirm", action="store_true", help="with --writes, confirm each destructive call"
    )
    parser.add_argument(
        "--room",
        type=create_argument_type(validate_room_name),
        metavar="NAME",
        help="use this room instead of each call's own",
    )
    parser.add_argument(
        "--source", metavar="NAME", help="an origin or server to use instead of the recorded one"
    )
    parser.add_argument("--tab", metavar="ID", help="the tab to use, if several have a tool")


def run(args: argparse.Namespace) -> int:

    file_label = "standard input" if args.file == "-" else escape_control_characters(args.file)
    try:
        with open(0, "rb") if args.file == "-" else Path(args.file).open("rb") as file:
            calls = read_export(file.read(), file_label)
    except OSError as error:
        raise UserError(f"Cannot read {file_label}: {error.strerror}. Check the path.") from None
    if not calls:
        raise UserError(
            f"{file_label} contains no calls. Export with `tabrelay history --json > FILE`."
        )
    status_counts: Counter[str] = Counter()
    tool_width = min(32, max(len(call.tool) for _, call in calls))
    # The effect in the file is not trusted: the hub determines it, and refuses writes.
    with ControlClient.open(args.port, start=True, read_only=not args.writes) as hub:
        for line_number, call in calls:
            result = _check_replayable(call) or _replay_call(hub, call, args)
            status_counts[result.status] += 1
            tool = escape_control_characters(truncate_text(call.tool, 80))
            reason = escape_control_characters(mask_text(result.reason))
            row = f"{line_number:>4}  {tool:{tool_width}}  {result.status:8} {reason}"
            print("\n".join([row.rstrip(), *_format_differences(result.differences)]), flush=True)
            if result.should_stop:
                print("Stopped, since later calls may depend on this one.", file=sys.stderr)
                break
    if remaining_count := len(calls) - status_counts.total():
        status_counts["not reached"] = remaining_count
    summary = ", ".join(f"{count:,} {status}" for status, count in status_counts.items())
    print(f"{len(calls):,} call{'s' * (len(calls) != 1)}: {summary}")
    return int(any(status_counts[status] for status in _FAILURE_STATUSES))


def _check_replayable(call: ExportedCall) -> ReplayResult | None:
    """Return the result of a call that must not be run, or None if it can be."""

    if call.state in ("refused", "cancelled", "queued", "held"):
        return ReplayResult("skipped", f"it was {call.state} when it was recorded")
    if call.tool in ("relay_status", "relay_list_tools", "relay_result"):
        return ReplayResult("skipped", "it queries the relay, not the app")
    if not isinstance(call.arguments, dict | None):
        return ReplayResult("skipped", "its arguments are not an object")
    if call.body_missing:
        return ReplayResult("refused", "history did not store its arguments")
    if contains_mask([call.tool, call.arguments]):
        return ReplayResult("refused", "it has masked values: fill them in")
    return None


def _replay_call(hub: ControlClient, call: ExportedCall, args: argparse.Namespace) -> ReplayResult:

    params: dict[str, Any] = {"name": call.tool, "arguments": call.arguments or {}}
    if call.method == "resources/read":
        params = {"uri": call.tool}
    # History has `confirm` only if the tool declares it, in which case the hub forwards it.
    if params.get("arguments", {}).get("confirm") and args.writes and not args.confirm:
        return _CONFIRMATION_REQUIRED
    room = call.room if args.room is None else args.room
    command = commands.SubmitCall(params, call.method, room, args.tab, _list_sources(call, args))
    outcome = hub.send_command(command)
    if outcome.code == "confirm-required":
        if not args.confirm:
            return _CONFIRMATION_REQUIRED
        params["arguments"] = {**params["arguments"], "confirm": True}
        outcome = hub.send_command(command)
    if outcome.code == "read-only" and not args.writes:
        return ReplayResult("skipped", "it may write: --writes runs it")
    if outcome.code == "wrong-source":
        return ReplayResult(
            "refused", f"{outcome.message} --source names another.", should_stop=True
        )
    if outcome.code:
        is_disconnected = outcome.code in ("no-tab", "outcome-unknown")
        return ReplayResult(
            "failed", f"{outcome.code}: {outcome.message}", should_stop=is_disconnected
        )
    return _compare_responses(call, outcome)


def _list_sources(call: ExportedCall, args: argparse.Namespace) -> list[str]:
    """Return the sources that a write may be sent to, or [] if the file records none."""

    if args.source:
        return [args.source]
    if args.tab and call.source.startswith(TAB_ID_PREFIX):
        return [args.tab]
    return [*filter(None, (call.app, call.source))]


def _compare_responses(call: ExportedCall, outcome: CallOutcome) -> ReplayResult:

    recorded = [call.result or None, call.error or None]
    if call.state in ("running", "unknown") or recorded == [None, None]:
        if outcome.ok:
            return ReplayResult("ran", "the file has no response to compare")
        response = outcome.error if bytes(outcome.result) == b"null" else outcome.result
        return ReplayResult("failed", truncate_text(mask_text(bytes(response).decode()), 200))
    replayed = [decode_raw(outcome.result), decode_raw(outcome.error)]
    if contains_mask(recorded):
        replayed = mask_secrets(replayed)
    all_differences = (
        difference
        for old, new, path in zip(recorded, replayed, ("result", "error"), strict=True)
        for difference in diff_responses(old, new, path)
    )
    differences = tuple(islice(all_differences, MAX_PRINTED_DIFFERENCES + 1))
    return ReplayResult("differs" if differences else "same", differences=differences)


def _format_differences(differences: tuple[Difference, ...]) -> list[str]:

    lines = []
    for path, *values in differences[:MAX_PRINTED_DIFFERENCES]:
        key = path.rpartition(".")[2]
        texts = [
            "nothing" if value is UNSET else encode(mask_secrets({key: value})[key]).decode()
            for value in values
        ]
        # Show long values from just before their first differing character.
        common_prefix_length = sum(1 for _ in takewhile(bool, map(str.__eq__, *texts)))
        if common_prefix_length > 30:
            texts = ["…" + text[common_prefix_length - 15 :] for text in texts]
        old_text, new_text = (truncate_text(text, 60) for text in texts)
        lines.append(
            escape_control_characters(
                f"        {truncate_text(path, 120)}: {old_text} -> {new_text}"
            )
        )
    return lines + ["        and more"] * (len(differences) > MAX_PRINTED_DIFFERENCES)
