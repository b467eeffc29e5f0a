"""Handles `widgets.common.desktop_requests`: the clipboard, the browser, files and the editor."""

import asyncio
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from textual import on
from textual.app import App, SuspendNotSupported
from textual.driver import Driver

from relay.util.errors import UserError
from relay.util.text import escape_control_characters
from widgets.common.desktop_requests import CopyText, EditText, OpenImage, OpenLink, SaveImage

# Terminals drop a longer OSC 52 sequence, or stall while they read it.
MAX_OSC_52_BYTES = 1_000_000
# An opener that still runs after this timeout is assumed to be the viewer itself.
OPENER_TIMEOUT_SECONDS = 2


class DesktopApp(App[None]):
    """Base class of an app whose widgets post desktop requests. No request blocks the UI."""

    _temp_directory: "tempfile.TemporaryDirectory[str] | None" = None
    _is_editing = False
    _is_output_muted = False

    def get_driver_class(self) -> type[Driver]:
        """Return the platform's driver, extended to discard output while the editor runs.

        A suspended driver would queue the output, and block forever once its queue is full.
        """

        def is_muted() -> bool:
            return self._is_output_muted

        # mypy does not support a base class that is chosen at run time.
        class MutingDriver(super().get_driver_class()):  # type: ignore[misc]
            def write(self, data: str) -> None:
                if not is_muted():
                    super().write(data)

        return MutingDriver

    @on(CopyText)
    def _copy_text(self, request: CopyText) -> None:
        text = request.text.encode(errors="replace").decode()
        fits_osc_52 = len(text.encode()) <= MAX_OSC_52_BYTES
        if fits_osc_52:
            self.copy_to_clipboard(text)

        def copy_text() -> str:
            if copy_to_system(text):
                return f"Copied {request.description}."
            if fits_osc_52:
                return f"Sent {request.description} to the terminal's clipboard."
            raise UserError(
                f"Cannot copy {request.description}: it is too long for the terminal's clipboard, "
                "and no system clipboard is available. On Linux, install wl-clipboard or xclip."
            )

        self._run_and_notify(copy_text)

    @on(OpenLink)
    def _open_link(self, request: OpenLink) -> None:
        def open_link() -> str:
            # The opener would also run programs and other URL schemes.
            if not re.match(r"https?://", request.url, re.IGNORECASE):
                raise UserError(
                    f"Cannot open {request.url}: only http and https links are allowed."
                )
            open_with_system(request.url)
            return "Opened the link in your browser."

        self._run_and_notify(open_link)

    @on(SaveImage)
    def _save_image(self, request: SaveImage) -> None:
        self._run_and_notify(lambda: f"Saved {save_unique_file(get_save_directory(), request)}")

    @on(OpenImage)
    def _open_image(self, request: OpenImage) -> None:
        def open_image() -> str:
            # Removed when the app exits, after the viewer has read the file.
            self._temp_directory = self._temp_directory or tempfile.TemporaryDirectory(
                prefix="tabrelay-", ignore_cleanup_errors=True
            )
            open_with_system(str(save_unique_file(Path(self._temp_directory.name), request)))
            return "Opened the image."

        self._run_and_notify(open_image)

    @on(EditText)
    def _edit_text(self, request: EditText) -> None:
        if not self._is_editing:
            self._is_editing = True
            self.run_worker(self._run_editor_suspended(request))

    async def _run_editor_suspended(self, request: EditText) -> None:
        outcome: str | UserError
        try:
            with self.suspend(), self._release_terminal():
                # An exception that escapes this block would leave the terminal suspended.
                try:
                    outcome = await asyncio.to_thread(run_editor, request.text, request.suffix)
                except UserError as error:
                    outcome = error
        except SuspendNotSupported:
            outcome = UserError("An editor cannot be run from this terminal.")
        self._is_editing = False
        if isinstance(outcome, UserError):
            self.notify(escape_control_characters(str(outcome)), severity="error", markup=False)
        else:
            request.on_saved(outcome)

    @contextmanager
    def _release_terminal(self) -> Iterator[None]:
        """Let the app keep running while it is suspended, which Textual does not support."""
        self._is_output_muted = True
        # An editor such as `code --wait` leaves the terminal's ctrl+c to this process too.
        previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous_handler)
            self._is_output_muted = False

    def _run_and_notify(self, job: Callable[[], str]) -> None:
        """Run `job` and show its message. A daemon thread keeps a hung job from delaying exit."""
        loop = asyncio.get_running_loop()

        def show_result(message: str, is_error: bool) -> None:
            self.notify(
                escape_control_characters(message),
                severity="error" if is_error else "information",
                markup=False,
            )

        def run_job() -> None:
            try:
                outcome = job(), False
            except (UserError, OSError) as error:
                outcome = str(error), True
            with suppress(RuntimeError):  # the app has exited
                loop.call_soon_threadsafe(show_result, *outcome)

        threading.Thread(target=run_job, daemon=True).start()


def copy_to_system(text: str) -> bool:
    import pyperclip

    try:
        pyperclip.copy(text)
    except (pyperclip.PyperclipException, OSError):
        return False
    return True


def open_with_system(target: str) -> None:
    """Open a URL or file with the default application, detached from the terminal."""
    if sys.platform == "win32":
        os.startfile(target)
    else:
        opener = "open" if sys.platform == "darwin" else "xdg-open"
        devnull = subprocess.DEVNULL
        try:
            process = subprocess.Popen(
                [opener, target],
                stdin=devnull,
                stdout=devnull,
                stderr=devnull,
                start_new_session=True,
            )
        except OSError:
            raise UserError(f"{opener} is not installed. Open this manually: {target}") from None
        with suppress(subprocess.TimeoutExpired):
            if process.wait(OPENER_TIMEOUT_SECONDS):
                raise UserError(f"{opener} found no application for {target}")


def get_save_directory() -> Path:
    downloads = Path.home() / "Downloads"
    return downloads if downloads.is_dir() else Path.cwd()


def save_unique_file(directory: Path, request: SaveImage | OpenImage) -> Path:
    """Write the image to an unused file name in `directory` and return its path."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", request.name)[-80:].strip("-") or "image"
    for number in count(1):
        path = directory / f"{stem}{f'-{number}' if number > 1 else ''}{request.suffix}"
        try:
            with path.open("xb") as file:
                file.write(request.data)
            break
        except FileExistsError:
            continue
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            raise UserError(f"Cannot save {path}: {error.strerror}.") from None
    return path


def run_editor(text: str, suffix: str) -> str:
    """Run $VISUAL or $EDITOR on `text` and return the saved text. Raises `UserError` on failure."""
    is_windows = sys.platform == "win32"
    editor = (
        os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if is_windows else "vi")
    )
    path, recovery_hint = None, ""
    try:
        descriptor, name = tempfile.mkstemp(suffix, "tabrelay-")
        os.close(descriptor)
        (path := Path(name)).write_bytes(original := text.encode(errors="replace"))
        if is_windows:
            exit_code = subprocess.call(f'{editor} "{path}"', shell=True)
        else:
            exit_code = subprocess.call([*shlex.split(editor), path])
        reason = (
            f"{editor} exited with status {exit_code}" if exit_code else "The file is not UTF-8"
        )
        if not exit_code:
            with suppress(UnicodeDecodeError):
                return path.read_text("utf-8-sig")
        recovery_hint = "" if path.read_bytes() == original else f" The saved text is in {path}"
        raise UserError(f"{reason}, so nothing was changed.{recovery_hint}")
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot run {editor}: {error}. Set EDITOR to your editor.") from None
    finally:
        if path and not recovery_hint:
            path.unlink(missing_ok=True)
