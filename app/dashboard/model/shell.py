"""Formats a call as a shell command."""

import json
import re
from typing import Any

from relay import DEFAULT_PORT
from relay.util.errors import UserError

# Characters that every shell treats literally inside single quotes.
_QUOTABLE = re.compile(r"[\w .:/@+=,-]+")


def format_call_command(port: int, room: str, tool: str, arguments: dict[str, Any]) -> str:
    """Return a command that sh, zsh and fish parse identically, with no argument run as code."""
    argv = ["tabrelay", "call"]
    if port != DEFAULT_PORT:
        argv += ["-p", str(port)]
    if room:
        argv.append(f"--room={_quote_argument(room)}")
    argv += ["--"] * tool.startswith("-") + [_quote_argument(tool)]
    if arguments:
        # fish interprets \\ and \' inside single quotes, so use JSON Unicode escapes for them.
        text = json.dumps(arguments, separators=(",", ":")).replace("\\\\", "\\u005c")
        argv.append("'{}'".format(text.replace("'", "\\u0027")))
    return " ".join(argv)


def _quote_argument(name: str) -> str:
    if not _QUOTABLE.fullmatch(name):
        raise UserError(f"The name {name} would not be safe to paste into a shell.")
    return name if re.fullmatch(r"[A-Za-z0-9_.-]+", name) else f"'{name}'"
