"""Runs a program on a pseudo-terminal and exposes its output bytes and its screen."""

import os
import select
import subprocess
import time

import pyte

from tests.support.waiting import TIMEOUT_SECONDS


class Terminal:
    def __init__(self, command, size=(120, 40), **environment):
        import pty
        import termios

        self.written = b""
        self._screen = pyte.Screen(*size)
        self._stream, self._parsed_length = pyte.ByteStream(self._screen), 0
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, size[::-1])
        env = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
        env |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", **environment}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.started = time.perf_counter()
        self.process = subprocess.Popen(command, env=env, start_new_session=True, **streams)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def send_input(self, keys):
        os.write(self._master, keys.encode())

    def read(self, timeout):
        """Return output as soon as any is available, or no bytes after `timeout` seconds."""
        try:
            ready = select.select([self._master], [], [], timeout)[0]
            data = os.read(self._master, 1 << 20) if ready else b""
        except OSError:  # the program has exited
            data = b""
        self.written += data
        return data

    @property
    def text(self):
        self._stream.feed(self.written[self._parsed_length :])
        self._parsed_length = len(self.written)
        return "\n".join(self._screen.display)

    @property
    def cells(self):
        return [cell for row in self._screen.buffer.values() for cell in row.values()]

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.text
            while self.read(0.03) and time.monotonic() < deadline:
                if not select.select([self._master], [], [], 0)[0]:
                    break

    def wait_for_text(self, *texts):
        """Wait until all `texts` are on the screen at the same time."""
        self.wait_until(lambda: all(map(self.text.__contains__, texts)))
