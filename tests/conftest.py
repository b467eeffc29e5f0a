import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.hub_fixture import HubFixture, stop_hubs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """A TABRELAY_HOME for one test. Teardown stops its hubs and fails on a logged traceback."""
    # Not under tmp_path, which can be too long for a Unix socket.
    with tempfile.TemporaryDirectory(prefix="tabrelay-", ignore_cleanup_errors=True) as directory:
        monkeypatch.setenv("TABRELAY_HOME", directory)
        monkeypatch.delenv("TABRELAY_ROOM", raising=False)
        monkeypatch.delenv("TABRELAY_TOKEN", raising=False)
        yield Path(directory)
        os.environ["TABRELAY_HOME"] = directory
        log = stop_hubs(directory)
        assert "Traceback" not in log, log


@pytest.fixture
def hub(home):
    hub = HubFixture()
    yield hub
    hub.close()
