"""Parses the command line, then imports and runs the command that it names."""

import argparse
import importlib
import io
import os
import sys

from app.cli.arguments import CliCommand, add_common_options
from relay import DEFAULT_PORT
from relay.util.errors import UserError
from relay.util.text import escape_control_characters

# The summaries are here so that `tabrelay -h` imports no command.
COMMANDS = {
    "dashboard": "monitor and control calls (the default)",
    "demo": "the dashboard with a sample app and a scripted agent",
    "stdio": "serve one MCP client (the default with no terminal)",
    "http": "serve MCP over HTTP",
    "token": "create, list and revoke tokens for HTTP",
    "install": "register tabrelay with an MCP client",
    "doctor": "diagnose the connection between a client and a tab",
    "status": "print the hub, its clients and its sources",
    "tools": "print the catalog",
    "call": "call a tool",
    "history": "print, follow or export past calls",
    "replay": "run exported calls again and compare",
    "read-only": "turn read-only mode on or off",
    "ask": "turn ask mode on or off",
    "held": "print the calls awaiting approval",
    "approve": "approve a held call",
    "deny": "deny a held call",
    "consent": "turn control of a source on or off",
    "accept": "accept a source's changed tool definitions",
    "allow": "allow an origin's tabs to pair",
    "revoke": "revoke an origin, and disconnect its tabs",
    "link": "create a single-use pairing link for a page",
    "script": "print the page script or a bookmarklet",
    "server": "add, list and remove other MCP servers",
    "reference": "add and search skills, docs and API declarations",
    "stop": "stop the hub",
}
# Every other command has a module of its own name.
_SHARED_MODULES = {
    "app.cli.policy": ("read-only", "ask", "held", "approve", "deny", "consent", "accept"),
    "app.cli.pairing": ("allow", "revoke", "link", "script"),
}
_OPTIONS_WITH_VALUE = ("-p", "--port", "-o", "--origin", "--room")


def run_command_line(argv: list[str]) -> int:
    """Return the exit code. Help, --version and usage errors may raise `SystemExit` instead."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    name, command_argv = _split_command(argv)
    if name is None and {"-h", "--help"} & {*command_argv}:
        _create_overview_parser().print_help()
        return 0
    if name is None:
        name = "dashboard" if sys.stdin and sys.stdin.isatty() else "stdio"
    if name not in COMMANDS:
        _create_overview_parser().error(
            f"there is no command {escape_control_characters(name)}. `tabrelay -h` lists them"
        )
    command = _load_command(name)
    args = _parse_arguments(name, command, command_argv)
    try:
        exit_code = command.run(args)
        sys.stdout.flush()
    except UserError as error:
        print(
            f"tabrelay: {escape_control_characters(str(error), is_multiline=True)}", file=sys.stderr
        )
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    return exit_code


def _split_command(argv: list[str]) -> tuple[str | None, list[str]]:
    """Return the command's name, which may follow options, and the other arguments."""
    for index, argument in enumerate(argv):
        is_option_value = index > 0 and argv[index - 1] in _OPTIONS_WITH_VALUE
        if not argument.startswith("-") and not is_option_value:
            return argument, argv[:index] + argv[index + 1 :]
    return None, argv


def _load_command(name: str) -> CliCommand:
    for module_name, command_names in _SHARED_MODULES.items():
        if name in command_names:
            commands: dict[str, CliCommand] = importlib.import_module(module_name).COMMANDS
            return commands[name]
    module = importlib.import_module(f"app.cli.{name}")
    preprocess_argv = getattr(module, "preprocess_argv", None)
    return CliCommand(module.__doc__, module.add_arguments, module.run, preprocess_argv)


def _parse_arguments(name: str, command: CliCommand, argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"tabrelay {name}", description=command.description)
    add_common_options(parser)
    command.add_arguments(parser)
    args = parser.parse_args(command.preprocess_argv(argv) if command.preprocess_argv else argv)
    args.has_explicit_port = getattr(args, "port", None) is not None
    if not args.has_explicit_port:
        args.port = DEFAULT_PORT
    return args


def _create_overview_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tabrelay",
        usage="tabrelay [COMMAND] [-p PORT] [-h] [-v]",
        description="Let an MCP client drive a web app in your browser, while you watch.",
        epilog="commands:\n"
        + "\n".join(f"  {name:11} {summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_common_options(parser)
    return parser
