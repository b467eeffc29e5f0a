"""switches.json: the user's policy overrides for one port, which are not in config.toml."""

from pathlib import Path

import msgspec

from relay.storage import json_files
from relay.util.paths import get_port_path


class PolicyOverrides(msgspec.Struct, forbid_unknown_fields=True):
    version: int = json_files.FORMAT_VERSION
    read_only: bool = False
    # By source id or name, the tool groups without consent; "" means the entire source.
    disabled_groups: dict[str, list[str]] = msgspec.field(name="off", default_factory=dict)
    unpaired_tab_ids: list[str] = []
    moved_tabs: dict[str, tuple[str, str]] = {}
    # The reason that every source was disabled, if the previous file was lost.
    loss_cause: str = ""


def get_overrides_path(port: int) -> Path:
    return get_port_path(port, "switches.json")


def load_overrides(port: int) -> PolicyOverrides:
    return json_files.load_file(get_overrides_path(port), PolicyOverrides)


def save_overrides(port: int, overrides: PolicyOverrides) -> None:
    json_files.save_file(get_overrides_path(port), msgspec.json.encode(overrides))
