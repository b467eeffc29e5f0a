"""The commands that control permissions and approval."""

import argparse

from app.cli.arguments import CliCommand, parse_json_object
from app.cli.output import print_json, print_line, print_table
from relay.hub_client.control_client import ControlClient, HubNotRunningError, send_if_running
from relay.protocol.hub.commands import (
    AcceptChange,
    ApproveCall,
    DenyCall,
    GetCall,
    GetHeldCalls,
    ReloadConfiguration,
    SetConsent,
    SetReadOnly,
)
from relay.protocol.hub.records import CallBody, CallRecord
from relay.storage.policy_overrides import load_overrides, save_overrides
from relay.util.errors import UserError
from relay.util.text import escape_control_characters


def _add_state_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("state", choices=["on", "off"])


def _set_read_only(args: argparse.Namespace) -> int:
    is_enabled = args.state == "on"
    command = SetReadOnly(is_enabled)
    try:
        overrides = load_overrides(args.port)
    except UserError:
        overrides = None  # Only a hub recovers from an unreadable file.
    try:
        with ControlClient.open(args.port, start=overrides is None) as hub:
            hub.send_command(command)
    except HubNotRunningError:
        if overrides is None:
            raise
        overrides.read_only = is_enabled
        save_overrides(args.port, overrides)
        # A hub may have started since the connection attempt.
        send_if_running(args.port, command)
    print(f"Read-only is {args.state}.")
    return 0


def _set_ask_mode(args: argparse.Namespace) -> int:
    from relay.storage.config_edit import set_config_value  # tomlkit is slow to import.

    set_config_value("policy", "mode", "ask" if args.state == "on" else "allow")
    send_if_running(args.port, ReloadConfiguration())
    print(f"Ask mode is {args.state}.")
    return 0


def _add_held_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _print_held_calls(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port) as hub:
        calls = hub.send_command(GetHeldCalls())
        held_calls = [
            (call, body) for call in calls if (body := hub.send_command(GetCall(call.id)))
        ]
    if args.json:
        print_json([_convert_held_call_to_json(call, body) for call, body in held_calls])
    elif not held_calls:
        print("No call is waiting.")
    else:
        for call, body in held_calls:
            row = str(call.id), call.client, call.effect, call.tool, bytes(body.arguments).decode()
            print_table([row], truncate=False)
            preview = f": {call.message}" if call.message else ""
            print(escape_control_characters(f"  in {call.app}{preview}"))
    return 0


def _convert_held_call_to_json(call: CallRecord, body: CallBody) -> dict[str, object]:
    return {
        "call": call.id,
        "client": call.client,
        "tool": call.tool,
        "arguments": body.arguments,
        "app": call.app,
        "effect": call.effect,
        "preview": call.message,
    }


def _add_approve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("call", metavar="CALL", type=int)
    parser.add_argument(
        "arguments", metavar="JSON", nargs="?", type=parse_json_object, help="replacement arguments"
    )
    duration = parser.add_mutually_exclusive_group()
    duration.add_argument(
        "--session", action="store_true", help="also approve its tool for this client's session"
    )
    duration.add_argument(
        "--always", action="store_true", help="also add a rule, so that its tool is not held again"
    )


def _approve_call(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port) as hub:
        hub.send_command(ApproveCall(args.call, args.arguments, args.always, args.session))
    print("Approved.")
    return 0


def _add_deny_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("call", metavar="CALL", type=int)
    parser.add_argument("reason", metavar="REASON", nargs="*", help="sent to the model")


def _deny_call(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port) as hub:
        hub.send_command(DenyCall(args.call, " ".join(args.reason)))
    print("Denied.")
    return 0


def _add_consent_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a tab's id; an origin, which includes its future tabs; a server's name; or '*'",
    )
    _add_state_argument(parser)
    parser.add_argument("--group", metavar="NAME", help="only this group of its tools")


def _set_consent(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port, start=True) as hub:
        source_count = hub.send_command(SetConsent(args.source, args.state == "on", args.group))
    scope = f"the {args.group} tools of {args.source}" if args.group else args.source
    print_line(f"Control of {scope} is {args.state}.")
    if not source_count:
        print_line(
            "No source has that name now, so check its spelling. It applies when one connects."
        )
    return 0


def _add_accept_arguments(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_mutually_exclusive_group(required=True)
    scope.add_argument("source", metavar="SOURCE", nargs="?", help="its id, origin or name")
    scope.add_argument("--all", action="store_true", help="the tools of every source")


def _accept_changes(args: argparse.Namespace) -> int:
    with ControlClient.open(args.port, start=True) as hub:
        hub.send_command(AcceptChange(args.source))
    print("Accepted.")
    return 0


COMMANDS = {
    "read-only": CliCommand(
        "Turn read-only mode on or off. It applies to every client, and persists across restarts.",
        _add_state_argument,
        _set_read_only,
    ),
    "ask": CliCommand(
        "Turn ask mode on or off. While it is on, each call that writes requires your approval.",
        _add_state_argument,
        _set_ask_mode,
    ),
    "held": CliCommand(
        "Print the calls awaiting approval, with their effect, arguments and preview.",
        _add_held_arguments,
        _print_held_calls,
    ),
    "approve": CliCommand(
        "Approve a held call. `tabrelay held` lists them.", _add_approve_arguments, _approve_call
    ),
    "deny": CliCommand(
        "Deny a held call. `tabrelay held` lists them.", _add_deny_arguments, _deny_call
    ),
    "consent": CliCommand(
        "Turn control of a source on or off. While it is off, its calls are refused.",
        _add_consent_arguments,
        _set_consent,
    ),
    "accept": CliCommand(
        "Accept a source's changed tool definitions, so that their annotations apply again.",
        _add_accept_arguments,
        _accept_changes,
    ),
}
