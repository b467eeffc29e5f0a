"""servers.json: the MCP servers that the user added. It contains secrets, so it is private."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from relay.storage.json_files import lock_file
from relay.util.errors import UserError
from relay.util.paths import get_home_path, get_port_path, write_atomically
from relay.util.text import escape_control_characters, truncate_text

_SERVER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")

# A server inherits only these variables, in addition to those in its `env`.
_DEFAULT_VARIABLES = """
    PATH HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TZ TMPDIR TABRELAY_HOME
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME
    APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES
    SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE
"""
# These belong to a desktop session, so the hub's values are newer than those saved with a server.
_SESSION_VARIABLES = """
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR XDG_SESSION_TYPE XDG_CURRENT_DESKTOP
    DBUS_SESSION_BUS_ADDRESS
"""


class ServerConfig(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A command to run, or a URL to connect to. A hub restarts a server whose config changes."""

    command: list[str] = []
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    env: dict[str, str] = {}
    session_env: dict[str, str] = {}  # for a hub that a client started without these variables
    room: str | None = None  # None: every room, except for the tokens of a named one
    restart_count: int = msgspec.field(
        name="restarts", default=0
    )  # incremented by each restart request

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("A server needs either a `command` or a `url`")


def get_servers_path() -> Path:
    return get_home_path("servers.json")


def get_log_path(port: int, name: str) -> Path:
    """The file with the most recent output of the server `name` under the hub of `port`."""
    return get_port_path(port, "servers") / f"{name}.log"


def get_default_environment() -> dict[str, str]:
    return _read_variables(_DEFAULT_VARIABLES)


def read_session_environment() -> dict[str, str]:
    return _read_variables(_SESSION_VARIABLES)


def create_environment(server: ServerConfig) -> dict[str, str]:
    return get_default_environment() | server.session_env | read_session_environment() | server.env


def _read_variables(names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names.split() if name in os.environ}


def validate_server_name(name: str) -> None:
    if not _SERVER_NAME.fullmatch(name):
        display_name = escape_control_characters(truncate_text(name, 60))
        raise UserError(
            f"A server cannot be named '{display_name}'. Use up to 32 letters, digits,"
            " - and _, starting with a letter or a digit."
        )


def load_servers() -> dict[str, ServerConfig]:
    path = get_servers_path()
    try:
        with path.open(encoding="utf-8-sig") as file:
            servers = msgspec.json.decode(file.read().strip() or "{}", type=dict[str, ServerConfig])
        for name in servers:
            validate_server_name(name)
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError, msgspec.DecodeError, UserError) as error:
        cause = escape_control_characters(str(error)).rstrip(".")
        raise UserError(
            f"Cannot read {path}: {cause}. Repair it as JSON in UTF-8,"
            " or delete it and add the servers again."
        ) from None
    return servers


@contextmanager
def edit_servers() -> Iterator[dict[str, ServerConfig]]:
    """Yield the servers for modification under a lock. Nothing is saved if the block raises."""
    path = get_servers_path()
    try:
        with lock_file(path):
            servers = load_servers()
            yield servers
            if servers:
                write_atomically(path, msgspec.json.format(msgspec.json.encode(servers)) + b"\n")
            else:
                # If the file is absent, a hub does not import the code for servers.
                path.unlink(missing_ok=True)
    except UnicodeError:
        raise UserError(
            "An argument, directory or environment variable is not UTF-8. Nothing was saved."
        ) from None
