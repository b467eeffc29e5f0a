"""Creates and parses the config entry with which a client launches `tabrelay stdio`."""

import argparse
import contextlib
import os
import re
import shutil
import sysconfig
from pathlib import Path
from typing import Any, NamedTuple

from relay import DEFAULT_PORT
from relay.util.paths import get_home_directory
from relay.util.system import create_python_command

ENTRY_NAME = "tabrelay"

_TABRELAY_PROGRAM_PATTERN = re.compile(r"(^|[/\\])tabrelay(\.exe)?$")


class StdioOptions(NamedTuple):
    """The options of `tabrelay stdio`. None means that an option was not specified."""

    port: int | None = None
    origin: str | None = None
    room: str | None = None
    read_only: bool | None = None

    def merge_into(self, base: "StdioOptions") -> "StdioOptions":
        """Return `base`, overridden by the options that are specified here."""
        return base._replace(
            **{field: value for field, value in self._asdict().items() if value is not None}
        )


def create_entry(options: StdioOptions) -> dict[str, Any]:
    """The command is an absolute path, because a desktop client lacks the shell's PATH."""
    script = shutil.which(ENTRY_NAME, path=sysconfig.get_path("scripts"))
    command, *args = [str(Path(script).absolute())] if script else create_python_command("app.main")
    args.append("stdio")
    if options.port not in (None, DEFAULT_PORT):
        args += ["--port", str(options.port)]
    if options.origin:
        args += ["--origin", options.origin]
    if options.room:
        args += ["--room", options.room]
    if options.read_only:
        args.append("--read-only")
    entry: dict[str, Any] = {"command": command, "args": args}
    if os.environ.get("TABRELAY_HOME"):
        entry["env"] = {"TABRELAY_HOME": str(get_home_directory())}
    return entry


def get_command(entry: Any) -> list[str]:
    """Return the program and arguments of `entry`, or [] if it is a URL entry or malformed."""
    if not isinstance(entry, dict) or not isinstance(args := entry.get("args", []), list):
        return []
    command: list[Any] = [entry.get("command"), *args]
    return command if all(isinstance(argument, str) for argument in command) else []


def parse_options(entry: Any) -> StdioOptions:
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False, allow_abbrev=False)
    parser.add_argument("-p", "--port", type=int)
    parser.add_argument("-o", "--origin")
    parser.add_argument("--room")
    parser.add_argument("--read-only", action="store_true", default=None)
    command = get_command(entry)
    # Arguments before the tabrelay program belong to a launcher, such as `uvx -p 3.12`.
    program_index = max(
        (
            index
            for index, argument in enumerate(command)
            if _TABRELAY_PROGRAM_PATTERN.search(argument)
        ),
        default=0,
    )
    namespace = argparse.Namespace(
        **StdioOptions(read_only="--read-only" in command or None)._asdict()
    )
    with contextlib.suppress(argparse.ArgumentError):
        parser.parse_known_args(command[program_index + 1 :], namespace)
    return StdioOptions(*(getattr(namespace, field) for field in StdioOptions._fields))


def is_tabrelay_entry(name: str, entry: Any) -> bool:
    command = get_command(entry)
    return name == ENTRY_NAME or any(
        map(_TABRELAY_PROGRAM_PATTERN.search, command[:1] + command[1:] * ("stdio" in command))
    )
