"""Size limits for the content of a bundle."""

from msgspec import Struct

from relay.util.errors import UserError


class BundleLimits(Struct, frozen=True):
    max_archive_bytes: int = 100 << 20
    max_unpacked_bytes: int = 500 << 20
    max_text_bytes: int = 100 << 20
    max_file_bytes: int = 16 << 20
    max_file_count: int = 100_000
    max_skill_file_bytes: int = 256 << 10  # a larger auxiliary file of a skill is skipped


DEFAULT_LIMITS = BundleLimits()


def create_size_error(subject: str, max_bytes: int) -> UserError:
    return UserError(
        f"{subject} exceeds the limit of {max_bytes >> 20} MiB. Add a subset of the bundle."
    )
