"""A TCP proxy that adds the bearer token, which the suite cannot send, to each HTTP request."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

_REQUEST_LINE = re.compile(rb"\A[A-Z]+ \S+ HTTP/1\.1\r\n")


@contextmanager
def run_token_proxy(gateway):
    header = f"Authorization: Bearer {gateway.token}\r\n".encode()

    def forward_bytes(source, destination, transform):
        with suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                destination.sendall(transform(data))
        with suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)

    class TokenProxyHandler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(gateway.address) as upstream:
                threading.Thread(
                    target=forward_bytes, args=(upstream, self.request, bytes), daemon=True
                ).start()
                forward_bytes(
                    self.request, upstream, lambda data: _REQUEST_LINE.sub(rb"\g<0>" + header, data)
                )

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), TokenProxyHandler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        finally:
            server.shutdown()
