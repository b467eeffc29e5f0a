"""The built-in client profiles: one TOML file each, with the fields of `ClientProfile`.

`[clients.NAME]` in config.toml overrides the profile of that name, or defines a new one.
`[clients.default]` applies to clients that no profile matches.
"""

import functools
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from relay.config.client_profile import ClientProfile

ProfileOverrides = dict[str, dict[str, Any]]

_DEFAULT_PROFILE = ClientProfile()
_NULLABLE_KEYS = [
    key for key, value in msgspec.to_builtins(_DEFAULT_PROFILE).items() if value is None
]


def find_client_profile(client_name: str, overrides: ProfileOverrides) -> ClientProfile:
    """Return the profile for a `clientInfo.name`. The profiles in `overrides` are tried first."""
    lowercase_name = client_name[:200].lower()
    for name in (*overrides, *_load_builtin_profiles()):
        profile = _resolve_profile(name, overrides.get(name))
        if any(_matches_pattern(lowercase_name, pattern.lower()) for pattern in profile.matches):
            return profile
    return _resolve_profile("default", overrides.get("default"))


def validate_overrides(overrides: ProfileOverrides) -> None:
    """Raise `ValueError`, naming the key, if an override produces an invalid profile."""
    for name, fields in overrides.items():
        try:
            _resolve_profile(name, fields)
        except msgspec.ValidationError as error:
            reason, _, field = str(error).partition(" - at `$")
            raise ValueError(f"{reason} - at `$.clients.{name}{field or '`'}") from None


def _resolve_profile(name: str, fields: dict[str, Any] | None) -> ClientProfile:
    builtin_profile = _DEFAULT_PROFILE if name == "default" else _load_builtin_profiles().get(name)
    base = builtin_profile or ClientProfile(name=name, matches=(name,))
    if not fields:
        return base
    # TOML has no null, so `false` removes a limit.
    removed_limits = {key: None for key in _NULLABLE_KEYS if fields.get(key) is False}
    merged = {**msgspec.to_builtins(base), **fields, **removed_limits, "name": name}
    return msgspec.convert(merged, ClientProfile)


def _matches_pattern(name: str, pattern: str) -> bool:
    # Compiling a pattern costs more than the rest of `initialize`, so test its prefix first.
    literal_prefix = pattern.partition("*")[0].partition("?")[0].partition("[")[0]
    return name == pattern or (name.startswith(literal_prefix) and fnmatchcase(name, pattern))


@functools.cache
def _load_builtin_profiles() -> dict[str, ClientProfile]:
    profiles = {}
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        profile = msgspec.toml.decode(path.read_bytes(), type=ClientProfile)
        profiles[path.stem] = msgspec.structs.replace(profile, name=path.stem)
    return profiles
