import codecs
import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from app.cli.parser import run_command_line
from app.install import format_config_snippet, json_text
from app.install.targets import TARGETS
from tests.support.user_home import user_home  # noqa: F401

pytestmark = pytest.mark.usefixtures("user_home")

VSCODE_CONFIG = """\
// My servers.
{
  "servers": {
    "files": {"command": "npx", "args": ["a//b"]}, // keep
  },
  "inputs": []
}
"""


def prepare_config(client, data=None):
    path = TARGETS[client].get_path()
    if data is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def read_entry(client):
    parse_document = tomllib.loads if client == "codex" else json_text.parse_document
    return parse_document(prepare_config(client).read_text("utf-8-sig"))[
        TARGETS[client].servers_key
    ]["tabrelay"]


def list_backups(client):
    return sorted(prepare_config(client).parent.glob("*.bak"))


@pytest.mark.skipif(sys.platform != "linux", reason="asserts Linux paths")
@pytest.mark.parametrize(
    ("client", "relative_path", "key", "fields"),
    [
        ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers", {}),
        ("claude-code", ".claude.json", "mcpServers", {"type": "stdio"}),
        ("codex", ".codex/config.toml", "mcp_servers", {"tool_timeout_sec": 300}),
        ("cursor", ".cursor/mcp.json", "mcpServers", {"type": "stdio"}),
        ("vscode", ".config/Code/User/mcp.json", "servers", {"type": "stdio"}),
        ("gemini", ".gemini/settings.json", "mcpServers", {}),
        ("copilot", ".copilot/mcp-config.json", "mcpServers", {"type": "local", "tools": ["*"]}),
    ],
)
def test_install_writes_client_format_to_client_path(client, relative_path, key, fields, capsys):
    assert run_command_line(["install", client, "--print"]) == 0
    stdout = capsys.readouterr().out
    assert not (Path.home() / relative_path).exists()
    assert run_command_line(["install", client]) == 0
    text = (Path.home() / relative_path).read_text()
    assert text == stdout
    written_entry = (tomllib if client == "codex" else json).loads(text)[key]["tabrelay"]
    command = written_entry.pop("command")
    assert Path(command).is_absolute()
    assert os.access(command, os.X_OK)
    env = {"TABRELAY_HOME": os.environ["TABRELAY_HOME"]}
    assert written_entry == {"args": ["stdio"], "env": env, **fields}


def test_claude_desktop_path_on_macos_and_windows(monkeypatch):
    name = "Claude/claude_desktop_config.json"
    monkeypatch.setattr(sys, "platform", "darwin")
    assert prepare_config("claude-desktop") == Path.home() / "Library/Application Support" / name
    monkeypatch.setattr(sys, "platform", "win32")
    assert prepare_config("claude-desktop") == Path.home() / "AppData/Roaming" / name
    packaged_path = Path.home() / "AppData/Local/Packages/Claude_abc/LocalCache/Roaming" / name
    packaged_path.parent.mkdir(parents=True)
    assert prepare_config("claude-desktop") == packaged_path


def test_environment_variable_overrides_config_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    run_command_line(["install", "codex"])
    assert "[mcp_servers.tabrelay]" in (tmp_path / "elsewhere/config.toml").read_text()


@pytest.mark.parametrize(
    "data",
    [VSCODE_CONFIG.encode(), codecs.BOM_UTF8 + VSCODE_CONFIG.replace("\n", "\r\n").encode()],
    ids=["LF", "BOM and CRLF"],
)
def test_install_creates_backup_and_remove_restores_original_bytes(data):
    path = prepare_config("vscode", data)
    assert run_command_line(["install", "vscode"]) == run_command_line(["install", "vscode"]) == 0
    assert read_entry("vscode")["args"] == ["stdio"]
    assert [backup.read_bytes() for backup in list_backups("vscode")] == [data]
    assert (
        run_command_line(["install", "vscode", "--remove"])
        == run_command_line(["install", "vscode", "--remove"])
        == 0
    )
    assert path.read_bytes() == data
    assert len(list_backups("vscode")) == 2


def test_install_removes_bom_if_client_does_not_support_it():
    path = prepare_config("gemini", codecs.BOM_UTF8 + b"{}")
    run_command_line(["install", "gemini"])
    assert path.read_bytes().startswith(b"{")


@pytest.mark.parametrize(
    ("client", "old_text"),
    [
        (
            "vscode",
            '{"servers": {"tabrelay": {\n// mine\n"command": "uvx", "mine": 1, "env": {"A": "b"},'
            '"args": ["-p", "3.12", "tabrelay", "stdio", "--read-only", "--room=a"]}}}',
        ),
        (
            "codex",
            '[mcp_servers.tabrelay]\n# mine\ncommand = "/old/tabrelay"\nmine = 1\n'
            'args = ["--read-only", "--room", "a"]\nenv = { A = "b" }\n',
        ),
    ],
    ids=["json", "toml"],
)
def test_reinstall_preserves_existing_options_and_fields(client, old_text):
    path = prepare_config(client, old_text)
    run_command_line(["install", client, "-p", "5000"])
    new_entry = read_entry(client)
    assert new_entry["args"] == ["stdio", "--port", "5000", "--room", "a", "--read-only"]
    assert (new_entry["mine"], new_entry["env"]["A"], len(new_entry["env"])) == (1, "b", 2)
    assert " mine\n" in path.read_text()
    run_command_line(["install", client, "--no-read-only", "-o", "http://localhost:3333/page"])
    assert " ".join(read_entry(client)["args"][3:]) == "--origin http://localhost:3333 --room a"


@pytest.mark.parametrize(
    ("client", "data", "cause"),
    [
        ("cursor", '{\n  "a": 1\n  "b": 2\n}', "line 3"),
        ("cursor", "[]", "does not contain an object"),
        ("cursor", '{"mcpServers": []}', "`mcpServers`"),
        ("cursor", "{}".encode("utf-16"), "UTF-8"),
        ("cursor", "{}".encode("utf-16-le"), "UTF-8"),
        ("cursor", "[" * 100_000, "not valid JSON"),
        ("codex", "a = 1\nb = \n", "line 2"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("options", [[], ["--remove"]])
def test_invalid_config_file_is_reported_and_unchanged(client, data, cause, options, capsys):
    path = prepare_config(client, data)
    original_bytes = path.read_bytes()
    assert run_command_line(["install", client, *options]) == 1
    stderr = capsys.readouterr().err
    assert str(path) in stderr
    assert cause in stderr
    assert (path.read_bytes(), list_backups(client)) == (original_bytes, [])


@pytest.mark.skipif(sys.platform == "win32", reason="requires symlinks and POSIX modes")
def test_install_preserves_symlink_and_file_mode(tmp_path):
    target_path, link_path = tmp_path / "real.json", tmp_path / "link.json"
    target_path.write_text("{}")
    target_path.chmod(0o640)
    link_path.symlink_to(target_path)
    assert run_command_line(["install", "cursor", "--file", str(link_path)]) == 0
    assert link_path.is_symlink()
    assert "tabrelay" in json.loads(target_path.read_text())["mcpServers"]
    assert target_path.stat().st_mode & 0o777 == 0o640


def test_install_warns_about_unsupported_syntax_and_port_conflict(capsys):
    prepare_config("claude-desktop", '{"mcpServers": {"old": {"command": "3dstreet-mcp"}}} // hi')
    assert run_command_line(["install", "claude-desktop"]) == 0
    stderr = capsys.readouterr().err
    assert "cannot read a file with comments" in stderr
    assert "`old` runs 3dstreet-mcp" in stderr


def test_config_snippet_is_json_with_port():
    assert json.loads(format_config_snippet(5000))["mcpServers"]["tabrelay"]["args"][-2:] == [
        "--port",
        "5000",
    ]
