"""Reads a client's config file, edits tabrelay's entry, and replaces the file after a backup."""

import codecs
import itertools
import os
import shutil
from pathlib import Path
from typing import Any

from app.install import json_text
from app.install.entry import (
    ENTRY_NAME,
    StdioOptions,
    create_entry,
    get_command,
    is_tabrelay_entry,
    parse_options,
)
from app.install.targets import BOM, InstallTarget
from relay import DEFAULT_PORT
from relay.util.errors import UserError
from relay.util.paths import write_atomically


class ClientConfigFile:
    """Raises `UserError` if the file cannot be read or parsed. A missing file counts as empty."""

    def __init__(self, target: InstallTarget, path: Path | None = None) -> None:
        self.target = target
        self.path = (path or target.get_path()).absolute()
        self._editor = _get_editor_module(target)
        self._data = self._read_bytes()
        try:
            self._text = self._data.decode("utf-8-sig")
            if "\0" in self._text:
                raise UnicodeError
            self._document = self._editor.parse_document(self._text)
        except UnicodeError:
            raise self._create_error("parse", "it is not UTF-8 text", "Save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            format_name = "TOML" if target.is_toml else "JSON"
            raise self._create_error("parse", f"it is not valid {format_name} ({error})") from None
        if not isinstance(self._document, dict):
            raise self._create_error("parse", "it does not contain an object")
        if not isinstance(self._document.get(target.servers_key), dict | None):
            raise self._create_error(
                "parse", f"`{target.servers_key}` does not map names to servers"
            )
        self._servers: dict[str, Any] = self._document.get(target.servers_key) or {}

    def get_entries(self) -> dict[str, Any]:
        """Return the entries that launch tabrelay, under any name."""
        return {
            name: entry
            for name, entry in self._get_all_servers().items()
            if is_tabrelay_entry(name, entry)
        }

    def list_warnings(self) -> list[str]:
        """Describe other content of the file that would prevent tabrelay's entry from working."""
        extensions = self._editor.list_extensions(self._text) + [BOM] * self._has_bom
        warnings = [
            f"{self.target.title} cannot read a file with {extension}. Remove that from"
            f" {self.path}."
            for extension in extensions
            if extension in self.target.unsupported_syntax
        ]
        ports = {parse_options(entry).port or DEFAULT_PORT for entry in self.get_entries().values()}
        for name, entry in self._get_all_servers().items():
            is_3dstreet_mcp = any("3dstreet-mcp" in argument for argument in get_command(entry))
            if is_3dstreet_mcp and (parse_options(entry).port or DEFAULT_PORT) in ports:
                warnings.append(
                    f"The entry `{name}` runs 3dstreet-mcp, which uses the same port. tabrelay"
                    f" replaces it: remove it from {self.path}."
                )
        return warnings

    def format_with_entry(self, options: StdioOptions) -> str:
        """Return the text with the entry set, preserving its other options and fields."""
        old_entry: Any = self._servers.get(ENTRY_NAME)
        entry = create_entry(options.merge_into(parse_options(old_entry)))
        entry_path = (self.target.servers_key, ENTRY_NAME)
        if not get_command(old_entry) or not isinstance(old_entry.get("env", {}), dict):
            entry = {**entry, **dict(self.target.extra_fields)}
            return self._verify_edit(self._editor.set_value(self._text, entry_path, entry), entry)
        text, merged_entry = self._text, {**old_entry, **entry}
        for key in ("command", "args"):
            if old_entry.get(key) != entry[key]:
                text = self._editor.set_value(text, (*entry_path, key), entry[key])
        for name, value in entry.get("env", {}).items():
            merged_entry["env"] = {**old_entry.get("env", {}), **entry["env"]}
            if old_entry.get("env", {}).get(name) != value:
                text = self._editor.set_value(text, (*entry_path, "env", name), value)
        return self._verify_edit(text, merged_entry)

    def format_without_entry(self) -> str:
        if ENTRY_NAME not in self._servers:
            return self._text
        return self._verify_edit(
            self._editor.remove_value(self._text, (self.target.servers_key, ENTRY_NAME)), None
        )

    def differs_from(self, text: str) -> bool:
        return text != self._text

    def write_text(self, text: str) -> Path | None:
        """Replace the file with `text`. Return the backup's path, or None if the file is new."""
        should_keep_bom = self._has_bom and BOM not in self.target.unsupported_syntax
        backup_path = None
        try:
            if self.path.exists():
                if not os.access(self.path, os.W_OK):
                    raise self._create_error("write", "it is read-only", "Make it writable")
                if self._read_bytes() != self._data:
                    raise self._create_error(
                        "write", "another process has modified it", f"Close {self.target.title}"
                    )
                candidates = (
                    Path(f"{self.path}.tabrelay-{number}.bak") for number in itertools.count(1)
                )
                backup_path = next(path for path in candidates if not os.path.lexists(path))
                write_atomically(backup_path, self._data)
                shutil.copymode(self.path, backup_path)
            write_atomically(self.path, text.encode("utf-8-sig" if should_keep_bom else "utf-8"))
            if backup_path:
                shutil.copymode(backup_path, self.path)
        except OSError as error:
            raise self._create_error("write", str(error.strerror)) from None
        return backup_path

    @property
    def _has_bom(self) -> bool:
        return self._data.startswith(codecs.BOM_UTF8)

    def _read_bytes(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise self._create_error("read", str(error.strerror)) from None

    def _get_all_servers(self) -> dict[str, Any]:
        """Include the current directory's servers, where `claude mcp add` adds one by default."""
        project_servers = self._document
        for key in ("projects", Path.cwd().as_posix(), self.target.servers_key):
            project_servers = (
                project_servers.get(key) if isinstance(project_servers, dict) else None
            )
        return {**self._servers, **(project_servers if isinstance(project_servers, dict) else {})}

    def _verify_edit(self, text: str, entry: Any) -> str:
        """Return `text`. Raise `UserError` unless `entry` is its only difference from the file."""
        key = self.target.servers_key
        servers = {name: server for name, server in self._servers.items() if name != ENTRY_NAME}
        expected = {**self._document, key: {**servers, ENTRY_NAME: entry} if entry else servers}
        try:
            if {key: {}, **self._editor.parse_document(text)} == expected:
                return text
        except ValueError:
            pass
        raise self._create_error("edit", "its layout is not supported", "Reformat it")

    def _create_error(self, action: str, cause: str, remedy: str = "Fix that") -> UserError:
        return UserError(
            f"Cannot {action} {self.path}: {cause}. The file is unchanged. {remedy} and try again."
        )


def format_standalone_config(target: InstallTarget, options: StdioOptions) -> str:
    """Return a complete config file for `target` that contains only tabrelay's entry."""
    entry = {**create_entry(options), **dict(target.extra_fields)}
    text: str = _get_editor_module(target).set_value("", (target.servers_key, ENTRY_NAME), entry)
    return text


def _get_editor_module(target: InstallTarget) -> Any:
    if not target.is_toml:
        return json_text
    from app.install import toml_text  # tomlkit is slow to import.

    return toml_text
