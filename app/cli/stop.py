"""Stop the hub. A client that is still connected starts another with its next request."""

import argparse
import socket
import time
from contextlib import suppress

from relay.hub_client.heartbeat import HubUnresponsiveError, is_hub_alive
from relay.hub_client.launcher import START_TIMEOUT_SECONDS, HubNotRunningError, connect_to_hub
from relay.protocol.hub.handshake import HandshakeRequest, get_address_path, read_address
from relay.util import system
from relay.util.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    try:
        # The handshake itself stops the hub, so this works with a hub of any version.
        sock, connection_count = connect_to_hub(args.port, HandshakeRequest("stop"), start=False)
    except HubNotRunningError:
        print(f"No hub is running on port {args.port}.")
        return 0
    except HubUnresponsiveError:
        _kill_hub(args.port)
        print(f"The hub on port {args.port} was not responding, and has been killed.")
        return 0
    sock.settimeout(START_TIMEOUT_SECONDS)
    with suppress(ConnectionError):
        try:
            sock.recv(1)
        except TimeoutError:
            raise UserError(f"The hub did not stop within {START_TIMEOUT_SECONDS:.0f} s.") from None
    message = f"The hub on port {args.port} has stopped."
    if connection_count != "0":
        message += " An open dashboard or a client's next request starts one."
    print(message)
    return 0


def _kill_hub(port: int) -> None:
    address = read_address(port)
    # With TABRELAY_HOME on a shared volume, the pid could be another program's on this host.
    if address is None or address.hostname != socket.gethostname():
        raise UserError(
            f"The hub on port {port} is not responding, and was started on another host or by an"
            f" older tabrelay. Terminate the process that runs `relay.hub {port}`."
        )
    # As after a normal stop, the missing file tells idle peers not to start another hub.
    get_address_path(port).unlink(missing_ok=True)
    with suppress(ProcessLookupError):
        system.kill_process(int(address.pid))
    deadline = time.monotonic() + 2
    while is_hub_alive(port) and time.monotonic() < deadline:
        time.sleep(0.02)
