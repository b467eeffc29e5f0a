"""Port forwarding instructions, for a browser that cannot reach the hub's loopback address."""

import getpass
import os
import socket
from collections.abc import Iterator

from app.doctor.finding import Finding

_CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv")
_CONTAINER_VARIABLES = ("container", "REMOTE_CONTAINERS", "CODESPACES", "KUBERNETES_SERVICE_HOST")


def check_port_forwarding(port: int) -> Iterator[Finding]:
    """Yield a note for each of container, WSL and SSH that applies. Forwarding must keep `port`."""
    if any(map(os.path.exists, _CONTAINER_FILES)) or any(map(os.getenv, _CONTAINER_VARIABLES)):
        container_command = rf"docker exec -i {socket.gethostname()} socat - TCP\:127.0.0.1\:{port}"
        yield Finding(
            "browser",
            "note",
            "This is a container, and `-p` does not reach its loopback.",
            f'Start it with `--network host`, or put "forwardPorts": [{port}] in devcontainer.json,'
            " or with socat on both sides run this on the host:"
            f"\nsocat TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr 'EXEC:{container_command}'",
        )
    if os.getenv("WSL_DISTRO_NAME"):
        yield Finding(
            "browser",
            "note",
            "This is WSL, which usually forwards localhost from Windows automatically.",
            "If no tab pairs, set networkingMode=mirrored under [wsl2] in %UserProfile%\\.wslconfig"
            " and run this in Windows:\nwsl --shutdown",
        )
    if len(ssh_fields := os.getenv("SSH_CONNECTION", "").split()) == 4:
        _, _, host, ssh_port = ssh_fields
        port_option = "" if ssh_port == "22" else f" -p {ssh_port}"
        yield Finding(
            "browser",
            "note",
            "This is an SSH session, so the browser is probably on another machine.",
            "Run this on that machine, and leave it running:"
            f"\nssh -N -L {port}:127.0.0.1:{port}{port_option} {getpass.getuser()}@{host}",
        )
