"""Manage other MCP servers, whose tools get the same policy and history as a tab's."""

import argparse
import os
import re
import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from app.cli.arguments import add_common_options, create_argument_type
from app.cli.output import print_json
from relay.hub_client.control_client import ControlClient, HubNotRunningError
from relay.protocol.hub import commands
from relay.protocol.hub.records import SourceRecord
from relay.protocol.rooms import validate_room_name
from relay.storage.servers import (
    ServerConfig,
    edit_servers,
    get_default_environment,
    get_log_path,
    load_servers,
    read_session_environment,
    validate_server_name,
)
from relay.util.errors import UserError
from relay.util.secrets import mask_secrets
from relay.util.text import escape_control_characters, truncate_text
from relay.util.url_address import UrlAddress

# How long `add` and `restart` wait for a server to start before they report its state.
START_TIMEOUT_SECONDS = 3
_HEADER_NAME_PATTERN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_URL_PATTERN = re.compile(r"[A-Za-z][\w+.-]+://")


class _ServerActionParser(argparse.ArgumentParser):
    """Preserves a command: argparse would drop the second `--` of `-- npm run mcp -- -v`."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if "--" not in args or self.get_default("action") is not _add_server:
            return super().parse_known_args(args, namespace)
        separator_index = args.index("--")
        parsed_args, unknown_args = super().parse_known_args(
            [*args[:separator_index], "--", "COMMAND"], namespace
        )
        parsed_args.target[-1:] = args[separator_index + 1 :]
        return parsed_args, unknown_args


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="ACTION", parser_class=_ServerActionParser)
    parser.set_defaults(action=_list_servers, json=False)

    def add_action(name: str, action: Any, description: str) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=description, description=description)
        subparser.set_defaults(action=action, usage_error=subparser.error)
        add_common_options(subparser)
        if action is not _list_servers:
            subparser.add_argument("name", metavar="NAME")
        return subparser

    add_parser = add_action("add", _add_server, "add a server, by its command or its URL")
    add_parser.usage = "%(prog)s NAME [options] -- COMMAND...\n       %(prog)s NAME URL [options]"
    add_parser.add_argument("target", nargs="+", metavar="COMMAND or URL")
    add_parser.add_argument(
        "-e",
        "--env",
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="set an environment variable; without a value, to its current value",
    )
    add_parser.add_argument(
        "--cwd", metavar="DIRECTORY", help="the working directory (default: the current one)"
    )
    add_parser.add_argument(
        "--token-env", metavar="VARIABLE", help="send this variable's value as a bearer token"
    )
    add_parser.add_argument(
        "--header-env",
        action="append",
        default=[],
        metavar="HEADER=VARIABLE",
        help="send this variable's value in a header",
    )
    add_parser.add_argument(
        "--allow-http",
        action="store_true",
        help="allow sending secrets to another host unencrypted",
    )
    add_parser.add_argument(
        "--room",
        type=create_argument_type(validate_room_name),
        metavar="NAME",
        help="make it available only in this room, also to the room's HTTP tokens",
    )
    add_parser.add_argument("--replace", action="store_true", help="replace a server of that name")
    list_parser = add_action("list", _list_servers, "show each server and its state")
    list_parser.add_argument("--json", action="store_true", help="print JSON")
    add_action("log", _print_server_log, "print the end of a server's stderr")
    add_action("restart", _restart_server, "restart a server immediately")
    add_action("remove", _remove_server, "stop a server, and delete its entry and secrets")


def run(args: argparse.Namespace) -> int:
    args.action(args)
    return 0


def _add_server(args: argparse.Namespace) -> None:

    validate_server_name(args.name)
    if args.name == "reference":
        raise UserError(
            "The name `reference` is reserved for the reference library. Choose another NAME."
        )
    if not args.target:
        args.usage_error("give a URL, or a command after --")
    env = get_default_environment() | dict(map(_parse_env_option, args.env))
    server = (
        _create_url_config(args, env)
        if _URL_PATTERN.match(args.target[0])
        else _create_command_config(args, env)
    )
    server.room = args.room
    with edit_servers() as configs:
        # The name is also a file name, and some file systems are case-insensitive.
        existing_name = next((name for name in configs if name.lower() == args.name.lower()), None)
        if existing_name and not args.replace:
            raise UserError(
                f"A server named {existing_name} already exists. --replace replaces it."
            )
        if existing_name:
            replaced_config = configs.pop(existing_name)
            server.restart_count = replaced_config.restart_count + 1
            # Omitting --room must not expose the server to every room.
            server.room = replaced_config.room if args.room is None else args.room
        configs[args.name] = server
    print(f"Added {args.name}: {_format_target(server)}{_describe_room(server.room)}")
    _report_start(args)


def _parse_env_option(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not name:
        raise UserError("--env requires a name, as in --env NAME=VALUE.")
    return name, value if separator else _read_variable(name, "--env")


def _read_variable(variable: str, option: str) -> str:
    if value := os.environ.get(variable):
        return value
    # A wrong value is often the secret itself, which must not be printed.
    label = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", variable) else "the variable"
    raise UserError(
        f"{option} takes the name of a variable, and {label} is empty or not set. Export it first."
    )


def _create_command_config(args: argparse.Namespace, env: dict[str, str]) -> ServerConfig:

    if args.token_env or args.header_env:
        args.usage_error("--token-env and --header-env are for a URL; a command takes --env")
    # pathlib would raise for an unknown user or an inaccessible directory, and keep `..` segments.
    cwd = os.path.abspath(os.path.expanduser(args.cwd or "."))  # noqa: PTH100, PTH111
    if not os.path.isdir(cwd):  # noqa: PTH112
        raise UserError(f"{escape_control_characters(cwd)} is not a directory. Check --cwd.")
    program, *arguments = args.target
    program_path = program if Path(program).name == program else str(Path(cwd, program))
    if executable := shutil.which(program_path, path=env.get("PATH")):
        # Symlinks are not resolved, because a virtual environment's python is one.
        command = [os.path.abspath(executable), *arguments]  # noqa: PTH100
        return ServerConfig(
            command=command, cwd=cwd, env=env, session_env=read_session_environment()
        )
    if os.path.isfile(Path(cwd, program)):  # noqa: PTH113 (as for `cwd`)
        advice = "Prefix it with ./ or its interpreter, or make it executable."
    elif " " in program:
        advice = "Give the command as separate arguments, not as one quoted string."
    elif re.match(r"[\w.-]+:\d+(/|$)", program):
        advice = "A URL starts with http:// or https://."
    elif "=" in program:
        raise UserError("A command cannot start with a variable. Use --env NAME=VALUE before --.")
    else:
        advice = "Install it, or give its full path."
    program = escape_control_characters(truncate_text(program, 200))
    raise UserError(f"No program '{program}' was found. {advice}")


def _create_url_config(args: argparse.Namespace, env: dict[str, str]) -> ServerConfig:

    url, *extra_arguments = args.target
    if extra_arguments or args.cwd:
        args.usage_error("a URL takes no further arguments and no --cwd")
    address = UrlAddress.parse(url)
    headers = {}
    if args.token_env:
        token = _read_variable(args.token_env, "--token-env").strip()
        headers["Authorization"] = f"Bearer {token.removeprefix('Bearer ')}"
    for text in args.header_env:
        header, _, variable = text.partition("=")
        if not (variable and _HEADER_NAME_PATTERN.fullmatch(header)):
            args.usage_error("--header-env takes HEADER=VARIABLE, such as X-Api-Key=MY_KEY")
        headers[header] = _read_variable(variable, "--header-env").strip()
    for header, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise UserError(f"The value for {header} is not one line of ASCII. Check the variable.")
    if headers and not (address.is_encrypted or address.is_loopback or args.allow_http):
        host = escape_control_characters(address.host)
        raise UserError(
            f"A secret would be sent to {host} unencrypted."
            " Use https:// or an SSH tunnel, or accept that with --allow-http."
        )
    return ServerConfig(url=url, headers=headers, env=env)


def _list_servers(args: argparse.Namespace) -> None:

    servers = load_servers()
    sources = _fetch_server_sources(args.port) if servers else None
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "state": source.state if (source := (sources or {}).get(name)) else "stopped",
            "detail": source.detail if source else "",
            "problems": source.errors if source else [],
            "tools": source.tools if source else 0,
            "target": _format_target(server),
            "cwd": server.cwd,
            "room": server.room,
        }
        for name, server in servers.items()
    ]
    if args.json:
        print_json(rows)
        return
    width = max(map(len, servers), default=0)
    for row in rows:
        tools = f"{_format_tool_count(row['tools']):>10}  " if sources is not None else ""
        target = row["target"] + _describe_room(row["room"])
        print(f"{row['name']:{width}}  {row['state']:10}  {tools}{target}")
        for line in dict.fromkeys(filter(None, [row["detail"], *row["problems"]])):
            print(f"{'':{width}}  {escape_control_characters(line)}")
    if not servers:
        print("No servers yet. Add one: tabrelay server add NAME -- COMMAND...", file=sys.stderr)
    elif sources is None:
        print("No hub is running. Servers start with it.", file=sys.stderr)


def _print_server_log(args: argparse.Namespace) -> None:

    _get_server_config(args.name, load_servers())
    path = get_log_path(args.port, args.name)
    if path.exists() and (text := path.read_text("utf-8", "replace")):
        print(escape_control_characters(text, is_multiline=True), end="")
    else:
        print(f"{args.name} has printed nothing under port {args.port}'s hub.", file=sys.stderr)


def _restart_server(args: argparse.Namespace) -> None:

    with edit_servers() as configs:
        _get_server_config(args.name, configs).restart_count += 1
    _report_start(args)


def _remove_server(args: argparse.Namespace) -> None:

    with edit_servers() as configs:
        _get_server_config(args.name, configs)
        del configs[args.name]
    _fetch_server_sources(args.port, reload=True)
    print(f"Removed {args.name}.")


def _get_server_config(name: str, configs: dict[str, ServerConfig]) -> ServerConfig:
    if name not in configs:
        hint = (
            f"Configured servers: {', '.join(configs)}." if configs else "No server is configured."
        )
        name = escape_control_characters(truncate_text(name, 60))
        raise UserError(f"There is no server named '{name}'. {hint}")
    return configs[name]


def _report_start(args: argparse.Namespace) -> None:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    sources = _fetch_server_sources(args.port, reload=True)
    while (source := (sources or {}).get(args.name)) and source.state == "starting":
        if time.monotonic() > deadline:
            print("It is still starting. `tabrelay server list` shows its state.")
            return
        time.sleep(0.03)
        sources = _fetch_server_sources(args.port)
    if source is None:
        print("It starts with the hub, when a client connects or you run `tabrelay`.")
    elif source.state == "ready":
        print(f"It is running, with {_format_tool_count(source.tools)}.")
        for error in source.errors:
            print(escape_control_characters(error))
    else:
        print(f"It is not running. {escape_control_characters(source.detail)}")


def _fetch_server_sources(port: int, *, reload: bool = False) -> dict[str, SourceRecord] | None:
    """Return the hub's record of each server by name, or None if no hub is running."""

    try:
        with ControlClient.open(port, start=False) as hub:
            if reload:
                hub.send_command(commands.ReloadConfiguration())
            sources = hub.send_command(commands.GetStatus()).sources
    except HubNotRunningError:
        return None
    return {source.app: source for source in sources if source.kind == "server"}


def _format_target(server: ServerConfig) -> str:

    return escape_control_characters(
        mask_secrets(server.url) if server.url else shlex.join(mask_secrets(server.command))
    )


def _describe_room(room: str | None) -> str:
    if room is None:
        return ""
    return f"  (room {escape_control_characters(room)})" if room else "  (default room)"


def _format_tool_count(count: int) -> str:
    return f"{count:,} tool{'s' * (count != 1)}"
