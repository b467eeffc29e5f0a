"""The hub starts on any CPython build, and a failed start names its cause."""

import resource
import socket
from contextlib import closing

import pytest

from relay import VERSION
from relay.protocol.hub.handshake import HubAddress, get_address_path
from relay.util.system import create_python_command
from tests.support.hub_fixture import write_sitecustomize
from tests.support.peers import StdioClient

# conda-forge's builds for Linux were compiled without POSIX_SPAWN_SETSID.
WITHOUT_SETSID = """
import os
original = os.posix_spawn
def posix_spawn(*args, setsid=False, **options):
    if setsid:
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
    return original(*args, **options)
os.posix_spawn = posix_spawn
"""


def test_hub_starts_without_posix_spawn_setsid(hub, tmp_path):
    client = hub.connect_client(env=write_sitecustomize(tmp_path, WITHOUT_SETSID))
    assert client.get_status()["version"] == VERSION


@pytest.mark.parametrize("module", ["app", "app.main"])
def test_module_entry_point_serves_stdio(hub, module):
    """`tabrelay install` registers `-m app.main` when the `tabrelay` script is missing."""
    command = [*create_python_command(module), "stdio", "--port", str(hub.port)]
    with closing(StdioClient(command)) as client:
        assert client.get_status()["version"] == VERSION


def test_start_failure_names_write_error(hub):
    def forbid_file_writes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    process = hub.run_cli("stdio", preexec_fn=forbid_file_writes)
    assert process.returncode == 1
    assert f"Cannot write in {hub.home}/ports/{hub.port}: File too large" in process.stderr


def test_start_failure_names_broken_dependency(hub, tmp_path):
    env = write_sitecustomize(tmp_path, "import sys; sys.modules['uvloop'] = None")
    process = hub.run_cli("stdio", env=env)
    assert process.returncode == 1
    assert "does not start. ModuleNotFoundError: import of uvloop" in process.stderr


def test_stale_address_with_silent_listener_is_ignored(hub):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        path = get_address_path(hub.port)
        path.parent.mkdir(parents=True)
        address = HubAddress(f"tcp:{listener.getsockname()[1]}", "a" * 32, "b" * 32, VERSION)
        path.write_bytes(address.encode())
        assert "No hub is running" in hub.run_cli("status").stderr
        assert hub.connect_client().get_status()["version"] == VERSION
