"""The built-in app profiles: one TOML file each, with origins, pairing link and tool effects."""

from pathlib import Path

import msgspec

from relay.config.app_profile import AppProfile


def load_app_profiles() -> dict[str, AppProfile]:
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    profiles = [msgspec.toml.decode(path.read_bytes(), type=AppProfile) for path in paths]
    return {profile.name: profile for profile in profiles}
