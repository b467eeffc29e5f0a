"""The path and format of each supported client's MCP server config."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from app.install.json_text import COMMENTS, TRAILING_COMMAS

BOM = "a byte-order mark"


class InstallTarget(NamedTuple):
    title: str
    get_path: Callable[[], Path]
    servers_key: str = "mcpServers"
    # The fields that a new entry requires in addition to its command.
    extra_fields: tuple[tuple[str, Any], ...] = ()
    unsupported_syntax: tuple[str, ...] = ()
    is_toml: bool = False
    # Whether the client is started from a terminal, and so inherits the shell's PATH.
    has_shell_path: bool = False
    restart_instruction: str = "Start a new session"


def _get_directory(variable: str, default: str = "") -> Path:
    """Return the value of `variable`, or else `default` relative to the user's home directory."""
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def _get_app_data_directory() -> Path:
    """Return Electron's `appData` directory, which the desktop clients use."""
    if sys.platform == "win32":
        return _get_directory("APPDATA", "AppData/Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return _get_directory("XDG_CONFIG_HOME", ".config")


def _get_claude_desktop_path() -> Path:
    default_path = _get_app_data_directory() / "Claude/claude_desktop_config.json"
    if sys.platform == "win32":
        # The packaged app reads its private copy of %APPDATA% first.
        packages = _get_directory("LOCALAPPDATA", "AppData/Local") / "Packages"
        for directory in sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude")):
            if (directory / default_path.name).exists() or not default_path.exists():
                return directory / default_path.name
    return default_path


TARGETS = {
    "claude-desktop": InstallTarget(
        "Claude Desktop",
        _get_claude_desktop_path,
        unsupported_syntax=(BOM, COMMENTS, TRAILING_COMMAS),
        restart_instruction="Quit it fully and start it again",
    ),
    "claude-code": InstallTarget(
        "Claude Code",
        lambda: _get_directory("CLAUDE_CONFIG_DIR") / ".claude.json",
        extra_fields=(("type", "stdio"),),
        unsupported_syntax=(COMMENTS, TRAILING_COMMAS),
        has_shell_path=True,
    ),
    "codex": InstallTarget(
        "Codex",
        lambda: _get_directory("CODEX_HOME", ".codex") / "config.toml",
        servers_key="mcp_servers",
        # Older versions time out after a minute, well before the profile's `detach_after`.
        extra_fields=(("tool_timeout_sec", 300),),
        is_toml=True,
        has_shell_path=True,
    ),
    "cursor": InstallTarget(
        "Cursor",
        lambda: Path.home() / ".cursor/mcp.json",
        extra_fields=(("type", "stdio"),),
        restart_instruction="Restart it",
    ),
    "vscode": InstallTarget(
        "VS Code",
        lambda: _get_app_data_directory() / "Code/User/mcp.json",
        servers_key="servers",
        extra_fields=(("type", "stdio"),),
        restart_instruction='Run "MCP: List Servers" in it and start tabrelay',
    ),
    "gemini": InstallTarget(
        "Gemini CLI",
        lambda: _get_directory("GEMINI_CLI_HOME") / ".gemini/settings.json",
        unsupported_syntax=(BOM, TRAILING_COMMAS),
        has_shell_path=True,
    ),
    "copilot": InstallTarget(
        "GitHub Copilot CLI",
        lambda: _get_directory("COPILOT_HOME", ".copilot") / "mcp-config.json",
        extra_fields=(("type", "local"), ("tools", ["*"])),
        has_shell_path=True,
    ),
}
