"""The hub process. The first process that needs a hub starts it, with the port as its argument."""

import os
import socket
import sys

from relay import VERSION
from relay.hub_client.heartbeat import get_lock_path
from relay.hub_client.launcher import ALREADY_RUNNING_EXIT_CODE
from relay.protocol.hub.handshake import HubAddress, get_address_path
from relay.util import system, tuning
from relay.util.paths import (
    create_private_directory,
    get_home_directory,
    get_port_directory,
    get_port_path,
    write_atomically,
)

MAX_LOG_BYTES = 1 << 20


def main(port: int) -> None:
    os.environ["TABRELAY_HOME"] = str(get_home_directory())
    try:
        create_private_directory(get_port_directory(port))
        os.chdir(get_port_directory(port))
        if system.acquire_lock(get_lock_path(port)) is None:
            os._exit(ALREADY_RUNNING_EXIT_CODE)
        log_descriptor = open_log(port)
        listener, socket_address = system.create_private_listener(get_port_path(port, "hub.sock"))
        secrets = os.urandom(16).hex(), os.urandom(16).hex()
        address = HubAddress(
            socket_address, *secrets, VERSION, str(os.getpid()), socket.gethostname()
        )
        write_atomically(get_address_path(port), address.encode(), sync=False)
    except OSError as error:
        sys.exit(
            f"Cannot write in {get_port_directory(port)}: {error.strerror or error}."
            " Check the free disk space and the permissions, or set TABRELAY_HOME."
        )

    # Imported after the address is published, so that a proxy can connect in the meantime.
    with tuning.suspend_garbage_collection():
        from relay.hub.hub import run_hub

    tuning.tune_interpreter()
    run_hub(port, listener, address, lambda: system.redirect_stderr(log_descriptor))
    os._exit(0)


def open_log(port: int) -> int:
    descriptor = os.open(
        get_port_path(port, "hub.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600
    )
    if os.fstat(descriptor).st_size > MAX_LOG_BYTES:
        os.ftruncate(descriptor, 0)
    return descriptor


main(int(sys.argv[1]))
