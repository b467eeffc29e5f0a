"""An empty home directory, so that no real client's config is read or written."""

import pytest

_CONFIG_DIRECTORY_VARIABLES = (
    *("XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME"),
)


@pytest.fixture
def user_home(tmp_path, monkeypatch):
    (directory := tmp_path / "user").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(directory))
    for name in _CONFIG_DIRECTORY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return directory
