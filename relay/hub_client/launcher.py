"""Connects to a port's hub, and starts one on request. Part of the imports of `tabrelay stdio`."""

import socket
import time

from relay.hub_client.heartbeat import (
    POLL_SECONDS,
    HubUnresponsiveError,
    check_heartbeat,
    is_hub_alive,
)
from relay.protocol.hub import handshake
from relay.protocol.hub.handshake import HandshakeRequest, HubAddress, read_address
from relay.util import system
from relay.util.errors import UserError

START_TIMEOUT_SECONDS = 25.0
# The exit code of a hub when another holds the lock. That one may be starting or stopping.
ALREADY_RUNNING_EXIT_CODE = 3
_MAX_FAILED_STARTS = 3


class HubNotRunningError(UserError):
    pass


def connect_to_hub(
    port: int, request: HandshakeRequest, *, start: bool
) -> tuple[socket.socket, str]:
    """Return a blocking socket after a successful handshake, and the hub's note for the user.

    If no hub is running, start one if `start` is true, and otherwise raise `HubNotRunningError`.
    Raises `HubUnresponsiveError` for a suspended hub, and `UserError` if the hub rejects `request`
    or fails to start.
    """
    request.can_replace_hub = start
    start_time = next_spawn_time = time.monotonic()
    exit_results: list[tuple[int, str]] = []
    spawn_count = 0
    while (connection := _try_handshake(port, request)) is None:
        now = time.monotonic()
        # A suspended hub refuses connections once its backlog is full.
        if not start or now - start_time > POLL_SECONDS:
            check_heartbeat(port)
        if not start:
            raise HubNotRunningError(
                f"No hub is running on port {port}. `tabrelay` or an MCP client starts one."
            )
        failures = [
            exit_result
            for exit_result in exit_results
            if exit_result[0] != ALREADY_RUNNING_EXIT_CODE
        ]
        if now - start_time > START_TIMEOUT_SECONDS or len(failures) >= _MAX_FAILED_STARTS:
            raise UserError(
                f"The hub for port {port} does not start. {_describe_failure(failures)}"
            )
        if spawn_count == len(exit_results) and now >= next_spawn_time:
            spawn_count += 1
            next_spawn_time = now + min(0.1 * spawn_count, 1)
            command = [*system.create_python_command("relay.hub"), str(port)]
            try:
                system.spawn_detached(
                    command, lambda *exit_result: exit_results.append(exit_result)
                )
            except OSError as error:
                raise UserError(
                    f"Cannot start the hub with {command[0]}: {error.strerror}."
                    " If that Python was moved or removed, install tabrelay again."
                ) from None
        time.sleep(0.01 if now - start_time < 1 else 0.05)
    return connection


def _try_handshake(port: int, request: HandshakeRequest) -> tuple[socket.socket, str] | None:
    if (address := read_address(port)) is None:
        return None
    try:
        sock = system.connect_socket(address.address, POLL_SECONDS)
    except (OSError, ValueError):
        return None
    request.secret = address.secret
    try:
        response = _exchange_handshake(sock, request.encode(), port, address)
    except HubUnresponsiveError:
        sock.close()
        raise
    except OSError:
        response = b""
    secret, verdict, note, *_ = (*handshake.decode_fields(response), "", "")
    if secret == address.hub_secret and verdict == handshake.VERDICT_ACCEPTED:
        sock.settimeout(None)
        return sock, note
    sock.close()
    if secret == address.hub_secret and verdict == handshake.VERDICT_REJECTED:
        raise UserError(note)
    return None


def _exchange_handshake(
    sock: socket.socket, unsent: bytes, port: int, address: HubAddress
) -> bytes:
    """Return the response line, or b"" if `address` is stale and another program listens there."""
    response = b""
    while not response.endswith(b"\n") and len(response) < 65536:
        try:
            if unsent:
                unsent = unsent[sock.send(unsent) :]
            # The hub sends nothing after this line until it receives more.
            elif chunk := sock.recv(65536):
                response += chunk
            else:
                break
        except TimeoutError:
            current_address = read_address(port)
            if not (
                current_address and current_address.secret == address.secret and is_hub_alive(port)
            ):
                return b""
            check_heartbeat(port)
    return response


def _describe_failure(failures: list[tuple[int, str]]) -> str:
    if not failures:
        return f"It accepted no connection in {START_TIMEOUT_SECONDS:.0f} s. Try `tabrelay stop`."
    exit_code, stderr = failures[-1]
    last_line = stderr.strip().rpartition("\n")[2]
    if "Traceback" in stderr:
        return f"{last_line}\nThe full error was:\n{stderr.strip()}"
    if last_line:
        return last_line
    if exit_code < 0:
        return f"It was terminated by signal {-exit_code}."
    return f"It exited with code {exit_code}."
