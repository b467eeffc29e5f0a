"""Checks which clients are configured to launch tabrelay."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from app.doctor.finding import Finding
from app.install.config_file import ClientConfigFile
from app.install.entry import get_command, parse_options
from app.install.targets import TARGETS
from relay import DEFAULT_PORT
from relay.protocol.jsonrpc import Json
from relay.util.errors import UserError
from relay.util.paths import get_home_directory


class LaunchConfig(NamedTuple):
    """An entry to launch. `client` is a key of `TARGETS`, or empty for the default entry."""

    client: str
    entry: Json

    @property
    def port(self) -> int:
        return parse_options(self.entry).port or DEFAULT_PORT

    @property
    def env(self) -> Json:
        env = self.entry.get("env")
        return env if isinstance(env, dict) else {}

    @property
    def room(self) -> str:
        return parse_options(self.entry).room or str(self.env.get("TABRELAY_ROOM", ""))


def check_configs(
    client: str | None, path: Path | None
) -> tuple[list[Finding], list[LaunchConfig]]:
    """Check `client`, or all clients if it is None; then a missing entry is not an error."""
    findings: list[Finding] = []
    launch_configs: list[LaunchConfig] = []
    for name in [client] if client else TARGETS:
        target, install_step = TARGETS[name], f"Run `tabrelay install {name}`."
        try:
            config_file = ClientConfigFile(target, path)
        except UserError as error:
            detail = f"{target.title} cannot be checked."
            findings.append(Finding("config", "broken", detail, str(error)))
            continue
        entries = config_file.get_entries()
        if client and not entries:
            findings.append(
                Finding("config", "broken", f"{config_file.path} has no entry.", install_step)
            )
        for key, entry in entries.items():
            location = f"{target.title}: `{key}` in {config_file.path}"
            launch_config = LaunchConfig(name, entry)
            if not get_command(entry):
                findings.append(_check_commandless_entry(entry, location, install_step))
                continue
            launch_configs.append(launch_config)
            errors = [
                *config_file.list_warnings(),
                *_list_entry_errors(launch_config, install_step),
            ]
            detail = f"{location} runs `{shlex.join(get_command(entry))}`."
            findings.append(
                Finding("config", "broken" if errors else "ok", detail, "\n".join(errors))
            )
    return findings, launch_configs


def has_same_home(launch_config: LaunchConfig) -> bool:
    directory = str(launch_config.env.get("TABRELAY_HOME") or "~/.tabrelay")
    directory = os.path.expanduser(directory)  # noqa: PTH111 (pathlib raises for an unknown user)
    return os.path.realpath(directory) == os.path.realpath(get_home_directory())


def _check_commandless_entry(entry: object, location: str, install_step: str) -> Finding:
    if isinstance(entry, dict) and entry.keys() & {"url", "httpUrl"}:
        return Finding("config", "note", f"{location} is a URL.", "Keep `tabrelay http` running.")
    return Finding("config", "broken", f"{location} has no usable command.", install_step)


def _list_entry_errors(launch_config: LaunchConfig, install_step: str) -> list[str]:
    errors = []
    if launch_config.entry.get("enabled") is False or launch_config.entry.get("disabled") is True:
        errors.append("The entry is disabled. Enable it in the client.")
    if not has_same_home(launch_config):
        errors.append(
            "Its TABRELAY_HOME differs from this shell's, so the dashboard cannot find its hub."
            f" Use the same value. {install_step if os.getenv('TABRELAY_HOME') else ''}".strip()
        )
    return errors
