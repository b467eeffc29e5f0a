"""The user's decisions on pairing, which all their hubs share. It is the content of trust.json."""

from msgspec import Struct, field


class TabCredential(Struct, forbid_unknown_fields=True):
    """What a tab's key authorizes."""

    origin: str
    room: str | None  # set if the pairing link named one
    issued: float  # in seconds since the epoch


class Trust(Struct, forbid_unknown_fields=True):
    version: int = 1
    origins: list[str] = []
    credentials: dict[str, TabCredential] = field(default_factory=dict, name="passes")  # by hash
    # When each origin was revoked. A revocation also overrides an app profile.
    revoked: dict[str, float] = {}
