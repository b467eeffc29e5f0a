"""A minimal MCP client, which launches a config entry as a real client would."""

import contextlib
import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from app.install.entry import get_command
from relay import VERSION
from relay.protocol import jsonrpc
from relay.protocol.constants import LEGACY_VERSIONS
from relay.protocol.jsonrpc import Json
from relay.util.errors import UserError
from relay.util.text import truncate_text

CLIENT_NAME = "tabrelay doctor"
# Approximately the environment that a client passes to a server.
_INHERITED_VARIABLES = (
    *("HOME", "LOGNAME", "USER"),
    *("APPDATA", "LOCALAPPDATA", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE"),
)
# The shortest server start timeout of any client.
_START_TIMEOUT_SECONDS = 30


class ProbeClient:
    """Methods raise `UserError` on failure. Always call `close`."""

    def __init__(self, entry: Json, *, has_shell_path: bool) -> None:
        env = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        # A Windows program has the user's PATH however it is started.
        inherits_path = has_shell_path or os.name == "nt"
        env["PATH"] = os.environ.get("PATH", os.defpath) if inherits_path else os.defpath
        if isinstance(entry.get("env"), dict):
            env |= {name: str(value) for name, value in entry["env"].items()}
        command, *args = get_command(entry)
        if not (program := shutil.which(command, path=env["PATH"])):
            has_directory = Path(command).name != command
            reason = "cannot be run" if has_directory else "is not on the client's PATH"
            raise UserError(f"{command} {reason}.")
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        try:
            self._process = subprocess.Popen(
                [program, *args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env=env,
            )
        except (OSError, ValueError) as error:
            self._stderr.close()
            raise UserError(f"{command} cannot be run: {error}.") from None
        self._stdout_lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._request_id = 0
        threading.Thread(target=self._read_stdout, daemon=True).start()

    def initialize(self) -> Json:
        params = {"protocolVersion": LEGACY_VERSIONS[-1], "capabilities": {}}
        client_info = {"name": CLIENT_NAME, "version": VERSION}
        result = self.send_request(
            "initialize", {**params, "clientInfo": client_info}, _START_TIMEOUT_SECONDS
        )
        self._send_line(jsonrpc.encode_notification("notifications/initialized"))
        return result

    def send_request(self, method: str, params: Json, timeout: float) -> Json:
        self._request_id += 1
        self._send_line(jsonrpc.encode_request(self._request_id, method, params))
        deadline = time.monotonic() + timeout
        while True:
            try:
                line = self._stdout_lines.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise UserError(
                    f"No response to {method} in {timeout:g} s. {self._describe_stderr()}"
                ) from None
            if not line:
                raise UserError(
                    f"It exited without responding to {method}. {self._describe_stderr()}"
                )
            try:
                message = jsonrpc.parse_message(line)
            except jsonrpc.InvalidMessageError:
                excerpt = truncate_text(line.decode(errors="replace").strip(), 100)
                raise UserError(f"It wrote an invalid MCP message to stdout: {excerpt}") from None
            if message.id == self._request_id and message.method is None:
                if not isinstance(message.result, dict):
                    raise UserError(f"{method} failed: {truncate_text(str(message.error), 300)}")
                result: Any = jsonrpc.decode_raw(message.result)
                return dict(result)

    def close(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._stderr.close()

    def _send_line(self, line: bytes) -> None:
        assert self._process.stdin
        # If the process has exited, `send_request` detects EOF on its stdout.
        with contextlib.suppress(OSError):
            self._process.stdin.write(line + b"\n")
            self._process.stdin.flush()

    def _read_stdout(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for line in output:
                self._stdout_lines.put(line)
        self._stdout_lines.put(b"")

    def _describe_stderr(self) -> str:
        self._stderr.seek(0)
        last_line = self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"Last stderr line: {truncate_text(last_line, 400)}" if last_line else ""
