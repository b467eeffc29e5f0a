"""`tabrelay stdio`: forwards one client's stdio to the hub, and restarts a hub that crashes.

A client waits for this process to start, so it imports neither asyncio nor a JSON parser. The
main thread forwards the client's input, and a second thread forwards the hub's output.
"""

import os
import socket
import sys
import threading
import time
from contextlib import suppress

from relay.hub_client.heartbeat import POLL_SECONDS, HubUnresponsiveError, is_hub_unresponsive
from relay.hub_client.launcher import HubNotRunningError, connect_to_hub
from relay.hub_client.proxy_state import ProxyState
from relay.protocol.hub.handshake import HandshakeRequest
from relay.util import system
from relay.util.errors import UserError

# `os.read` allocates this much on each call. From 128 KiB, that takes three system calls.
READ_BYTES = 120 << 10
RECEIVE_BUFFER_BYTES = 256 << 10
# How long running calls may still respond after the client has closed stdin.
LINGER_SECONDS = 1.0
RECONNECT_INTERVAL_SECONDS = 0.1


class StdioProxy:
    def __init__(self, port: int, handshake: HandshakeRequest) -> None:
        self._port = port
        self._state = ProxyState(handshake, RECEIVE_BUFFER_BYTES)
        # Held while sending, and for as long as there is no connection.
        self._send_lock = threading.Lock()
        self._output_lock = threading.Lock()
        self._has_unsent_input = False
        self._is_closing = False
        # Set while the hub is unresponsive. Requests are then rejected with this text.
        self._rejection_cause = ""
        try:
            self._socket, note = connect_to_hub(port, handshake, start=True)
        except HubUnresponsiveError as error:
            note = self._rejection_cause = str(error)
            self._send_lock.acquire()
        else:
            self._start_connection()
        if note:
            _print_message(note)

    def run(self) -> None:
        """Forward in both directions until the client closes stdin."""
        system.set_standard_streams_blocking()
        threading.Thread(target=self._run_output_thread, daemon=True).start()
        while chunk := _read_input():
            self._has_unsent_input = True
            self._forward_input(chunk)
            self._has_unsent_input = False
        self._is_closing = True
        if self._send_lock.acquire(timeout=LINGER_SECONDS):
            # The client's last line may lack its line feed.
            self._send_data(self._state.process_input(b"\n"))
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
                time.sleep(LINGER_SECONDS)

    def _forward_input(self, chunk: bytes) -> None:
        """Send `chunk` to the hub, or reject its requests if the hub is unresponsive."""
        # The timeout allows reconnecting to a hub that was just resumed. It does not apply in the
        # middle of a long line, where it would delay every chunk.
        timeout = 0 if self._rejection_cause and self._state.has_partial_input else POLL_SECONDS
        while not self._send_lock.acquire(timeout=timeout):
            if cause := self._rejection_cause:
                self._write_output(self._state.reject_input(chunk, cause))
                return
            timeout = POLL_SECONDS
        try:
            self._send_data(self._state.process_input(chunk))
        finally:
            self._send_lock.release()

    def _start_connection(self) -> None:
        # With a timeout, Python blocks in `poll`. A thread that blocks in `recv` instead has a
        # spurious wake-up each time the hub reads from the same socket.
        self._socket.settimeout(POLL_SECONDS)
        self._send_data(self._state.start_connection())

    def _send_data(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            try:
                unsent = unsent[self._socket.send(unsent) :]
            except TimeoutError:
                self._abort_if_unresponsive()
            except OSError:
                return  # The output thread detects the disconnect and recovers the requests.

    def _abort_if_unresponsive(self) -> None:
        if is_hub_unresponsive(self._port):
            self._rejection_cause = str(HubUnresponsiveError(self._port))
            # This wakes both threads.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _write_output(self, data: bytes | memoryview) -> None:
        with self._output_lock:
            while data:
                data = data[os.write(1, data) :]

    def _run_output_thread(self) -> None:
        exit_code = 0
        try:
            if self._rejection_cause:
                self._reconnect(was_hub_stopped=True)
                self._send_lock.release()
            while True:
                self._forward_output()
                if self._is_closing:
                    break
                with self._send_lock:
                    self._recover_connection()
        except UserError as error:
            _print_message(str(error))
            exit_code = 1
        except OSError:
            pass  # The client has closed stdout.
        except BaseException:
            sys.excepthook(*sys.exc_info())
            exit_code = 1
        # The main thread may be blocked reading stdin.
        os._exit(exit_code)

    def _forward_output(self) -> None:
        """Write the hub's output to stdout until the hub stops or the connection closes."""
        while not self._state.is_hub_stopped:
            buffer = self._state.get_receive_buffer()
            try:
                received_bytes = self._socket.recv_into(buffer)
            except TimeoutError:
                if self._state.has_pending_lines:
                    self._abort_if_unresponsive()
                continue
            except OSError:
                return
            if not received_bytes:
                return
            for lines in self._state.process_output(received_bytes):
                self._write_output(lines)

    def _recover_connection(self) -> None:
        self._socket.close()
        was_hub_stopped = self._state.is_hub_stopped
        self._write_output(self._state.recover_requests(self._rejection_cause))
        self._reconnect(was_hub_stopped=was_hub_stopped)

    def _reconnect(self, *, was_hub_stopped: bool) -> None:
        """Block until connected. With `was_hub_stopped`, start a hub only for unsent input."""
        while True:
            if self._rejection_cause:
                self._write_output(self._state.reject_queued_lines(self._rejection_cause))
                while is_hub_unresponsive(self._port):
                    pass  # Each check blocks.
                self._rejection_cause, was_hub_stopped = "", True
            start = self._has_unsent_input or self._state.has_queued_lines or not was_hub_stopped
            try:
                self._socket, _ = connect_to_hub(self._port, self._state.handshake, start=start)
                break
            except HubNotRunningError:
                time.sleep(RECONNECT_INTERVAL_SECONDS)
            except HubUnresponsiveError as error:
                self._rejection_cause = str(error)
        self._start_connection()


def _read_input() -> bytes:
    try:
        return os.read(0, READ_BYTES)
    except OSError:
        return b""


def _print_message(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"tabrelay: {text}\n".encode(errors="replace"))


def serve_stdio(port: int, *, room: str = "", read_only: bool = False, origin: str = "") -> int:
    """Exit the process when the client disconnects. Returns 1 if the first connection fails."""
    handshake = HandshakeRequest("stdio", room=room, read_only=read_only, origin=origin)
    try:
        StdioProxy(port, handshake).run()
    except UserError as error:
        _print_message(str(error))
        return 1
    except KeyboardInterrupt:
        pass
    os._exit(0)
