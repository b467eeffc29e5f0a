import asyncio
import base64
import os
import select
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from app import desktop
from app.desktop import DesktopApp, run_editor
from relay.util.errors import UserError
from widgets.common.desktop_requests import CopyText, OpenImage, OpenLink, SaveImage

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses shell scripts and a pty")


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return shlex.quote(str(path))


class NotificationRecorder(DesktopApp):
    def __init__(self):
        super().__init__()
        self.messages = asyncio.Queue()

    def notify(self, message, **options):
        self.messages.put_nowait(message)


async def get_notification(pilot, request):
    pilot.app.post_message(request)
    return await pilot.app.messages.get()


async def test_copy_reports_which_clipboard_was_used(monkeypatch):
    copied = []
    monkeypatch.setattr(desktop, "copy_to_system", lambda text: not copied.append(text))
    async with (app := NotificationRecorder()).run_test() as pilot:
        assert await get_notification(pilot, CopyText("é", "the result")) == "Copied the result."
        assert copied == [app.clipboard] == ["é"]
        monkeypatch.setattr(desktop, "copy_to_system", lambda text: False)
        assert "terminal's clipboard" in await get_notification(pilot, CopyText("x", "it"))
        assert "too long" in await get_notification(pilot, CopyText("x" * 2_000_000, "it"))


async def test_save_image_stays_in_directory_without_overwriting(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (directory := tmp_path / "Downloads").mkdir()
    async with NotificationRecorder().run_test() as pilot:
        for data in (b"one", b"two"):
            assert "Saved" in await get_notification(
                pilot, SaveImage(data, "../../.shot\x1b", ".png")
            )
    saved = {path.name: path.read_bytes() for path in directory.iterdir()}
    assert saved == {"shot.png": b"one", "shot-2.png": b"two"}


@pytest.fixture
def argument_file(tmp_path, monkeypatch):
    """Install a system opener that writes its argument to the returned path."""
    monkeypatch.setenv("PATH", str(tmp_path))
    path = tmp_path / "argument"
    for opener in ("xdg-open", "open"):
        write_script(tmp_path / opener, f'printf %s "$1" > "{path}"')
    return path


async def test_open_link_without_opener_shows_url(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    async with NotificationRecorder().run_test() as pilot:
        message = await get_notification(pilot, OpenLink("http://localhost/#a;b"))
    assert "Open this manually: http://localhost/#a;b" in message


async def test_open_link_rejects_other_scheme(argument_file):
    async with NotificationRecorder().run_test() as pilot:
        assert "only http" in await get_notification(pilot, OpenLink("file:///tmp/x"))
    assert not argument_file.exists()


async def test_open_link_passes_url_to_opener(argument_file):
    async with NotificationRecorder().run_test() as pilot:
        await get_notification(pilot, link := OpenLink("http://localhost/#a;b"))
    assert argument_file.read_text() == link.url


async def test_open_image_passes_file_to_opener(argument_file):
    async with NotificationRecorder().run_test() as pilot:
        await get_notification(pilot, OpenImage(b"pixels", "shot", ".png"))
        assert Path(argument_file.read_text()).read_bytes() == b"pixels"


@pytest.mark.parametrize(
    ("body", "expected", "kept_files"),
    [
        (r"""printf '\357\273\277{}\r\n' > "$2" """, "{}\n", []),
        ("exit 3", UserError("status 3, so nothing was changed.$"), []),
        ('printf x > "$2"; exit 3', UserError("The saved text is in"), [b"x"]),
        (r"""printf '\351' > "$2" """, UserError("not UTF-8.*The saved text is in"), [b"\xe9"]),
    ],
)
def test_editor_exit_determines_result(tmp_path, monkeypatch, body, expected, kept_files):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("VISUAL", write_script(tmp_path / "my editor", body) + " --wait")
    if isinstance(expected, str):
        assert run_editor("before", ".json") == expected
    else:
        with pytest.raises(UserError, match=str(expected)):
            run_editor("before", ".json")
    assert [path.read_bytes() for path in tmp_path.glob("*.json")] == kept_files


def test_missing_editor_is_named_in_error(monkeypatch):
    monkeypatch.setenv("VISUAL", "no-such-editor")
    with pytest.raises(UserError, match=r"no-such-editor.*Set EDITOR"):
        run_editor("", ".json")


BUSY_APP = """
from pathlib import Path
from textual.widgets import Static
from app.desktop import DesktopApp
from widgets.common.desktop_requests import CopyText, EditText

class BusyApp(DesktopApp):
    tick_count = 0

    def compose(self):
        yield Static()

    def on_mount(self):
        self.set_interval(0.005, self.on_tick)
        self.post_message(EditText("before", ".txt", self.on_saved))

    def on_tick(self):
        self.tick_count += Path("editing").exists()
        self.query_one(Static).update(f"tick {self.tick_count}")
        self.bell()
        if self.tick_count == 60:
            Path("ticked").touch()

    def on_saved(self, text):
        self.post_message(CopyText(text, "it"))
        self.call_later(self.exit)

BusyApp().run()
"""


def test_app_keeps_running_during_editor(tmp_path):
    editor = write_script(
        tmp_path / "editor",
        "printf BEGIN; touch editing; kill -INT $PPID; "
        "while [ ! -e ticked ] && kill -0 $PPID; do sleep 0.02; done; "
        'printf " after" >> "$1"; printf END',
    )
    master, slave = os.openpty()
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    process = subprocess.Popen(
        [sys.executable, "-c", BUSY_APP],
        cwd=tmp_path,
        env=environment | {"VISUAL": editor},
        **dict.fromkeys(["stdin", "stdout", "stderr"], slave),
    )
    output, deadline = b"", time.monotonic() + 30
    try:
        while time.monotonic() < deadline:
            if select.select([master], [], [], 0.05)[0]:
                output += os.read(master, 65536)
            elif process.poll() is not None:
                break
        assert process.poll() == 0
    finally:
        process.kill()
        process.wait()
        os.close(master)
        os.close(slave)
    assert b"BEGINEND" in output
    assert b"\x1b]52;c;" + base64.b64encode(b"before after") in output
