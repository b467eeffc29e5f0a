"""The gateway's options, and the listening socket and TLS context that they specify."""

import errno
import socket
import ssl

from msgspec import Struct

from relay.proxies.http.access import is_loopback
from relay.util import system
from relay.util.errors import UserError

LOOPBACK_HOST = "127.0.0.1"
_WILDCARD_HOSTS = ("0.0.0.0", "::")


class GatewayOptions(Struct, kw_only=True):
    hub_port: int
    host: str = LOOPBACK_HOST
    port: int | None = None  # None: `hub_port` + 1. 0: any free port
    room: str = ""
    read_only: bool = False
    allow_network: bool = False
    public_host: str | None = None
    tab_port: int | None = None  # None: `port` + 1
    certificate: str | None = None
    key: str | None = None

    @property
    def advertised_host(self) -> str:
        """The host that other machines use to reach this one."""
        return self.public_host or (
            socket.gethostname() if self.host in _WILDCARD_HOSTS else self.host
        )

    @property
    def requested_port(self) -> int:
        return _get_next_port(self.hub_port) if self.port is None else self.port

    @property
    def requested_tab_port(self) -> int:
        return _get_next_port(self.requested_port) if self.tab_port is None else self.tab_port

    def create_listener(self) -> socket.socket:
        if not (self.allow_network or is_loopback(self.host)):
            raise UserError(
                f"{self.host} can be reached from other machines, so it needs --allow-network."
                " Forwarding the loopback port with `ssh -L` needs no option, and is safer."
            )
        sock = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            system.configure_listener(sock)
            sock.bind(
                (LOOPBACK_HOST if self.host == "localhost" else self.host, self.requested_port)
            )
            sock.listen(2048)
        except (OSError, TypeError) as error:
            sock.close()
            is_in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            reason = "another gateway or program uses that port" if is_in_use else str(error)
            authority = format_authority(self.host, self.requested_port)
            advice = "Choose another with `tabrelay http --listen HOST:PORT`."
            raise UserError(f"Cannot serve HTTP on {authority}: {reason}. {advice}") from None
        return sock

    def create_ssl_context(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key, password=lambda: "")
        except OSError as error:
            files = " and ".join(filter(None, (self.certificate, self.key)))
            raise UserError(
                f"Cannot set up TLS from {files}: {error.strerror}. Pass a certificate and its"
                " key in PEM format, the key without a passphrase."
            ) from None
        return context


def format_authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _get_next_port(port: int) -> int:
    return port + 1 if 0 < port < 65535 else 0
