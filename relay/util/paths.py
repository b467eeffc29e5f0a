"""The locations of tabrelay's files, and functions that create them with private permissions.

A client starts `tabrelay stdio` with an almost empty environment, and the proxy must find the same
hub as a dashboard started from a shell. The home directory therefore ignores the XDG variables.
"""

import os
from collections.abc import Iterable
from pathlib import Path

_WRITE_BUFFER_BYTES = 64 << 10


def get_home_directory() -> Path:
    """The directory of settings, trusted origins, servers, tokens and the reference library."""
    # `Path.expanduser` raises for an unknown user, and `Path.absolute` keeps `..` segments.
    configured = os.environ.get("TABRELAY_HOME") or "~/.tabrelay"
    return Path(os.path.abspath(os.path.expanduser(configured)))  # noqa: PTH100, PTH111


def get_home_path(name: str) -> Path:
    return get_home_directory() / name


def read_file_stamp(name: str) -> tuple[int, ...]:
    """A value that differs after any change to the file `name`. It is empty if `stat` fails."""
    try:
        status = get_home_path(name).stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def get_port_directory(port: int) -> Path:
    """The directory of one hub: its socket, log, state files and history."""
    return get_home_directory() / "ports" / str(port)


def get_port_path(port: int, name: str) -> Path:
    return get_port_directory(port) / name


def is_accessible(path: Path) -> bool:
    """Unlike `Path.exists`, it raises no error if a parent directory cannot be read."""
    return os.access(path, os.F_OK)


def create_private_directory(directory: Path) -> None:
    """Create `directory` and its missing parents, each accessible to this user only."""
    if not directory.is_dir():
        create_private_directory(directory.parent)
        directory.mkdir(0o700, exist_ok=True)


def write_atomically(
    path: Path, data: bytes | Iterable[bytes | memoryview], *, sync: bool = True
) -> int:
    """Replace `path` with a file that only this user can read, and return its size.

    `data` is the content or its chunks. If the process crashes, `path` has either its old content
    or `data`, and a `.tmp` file may remain. `sync` extends that guarantee to a power failure.
    """
    path = Path(os.path.realpath(path))  # `Path.resolve` raises RuntimeError for a symlink loop.
    create_private_directory(path.parent)
    temporary_path = path.with_name(f"{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary_path, "xb", _WRITE_BUFFER_BYTES, opener=_open_private) as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            size = file.tell()
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    return size


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
