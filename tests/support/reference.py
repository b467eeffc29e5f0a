"""The `puppets` bundle, functions that archive a bundle, and an HTTP server for archives."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PUPPETS_DIRECTORY = Path(__file__).parents[1] / "fixtures/puppets"


def read_puppets_files():
    paths = sorted(path for path in PUPPETS_DIRECTORY.rglob("*") if path.is_file())
    return {path.relative_to(PUPPETS_DIRECTORY).as_posix(): path.read_bytes() for path in paths}


def add_manifest(files):
    entries = [
        {"path": path, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for path, data in files.items()
    ]
    return files | {"manifest.json": json.dumps({"files": entries}).encode()}


def write_files(root, files):
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data.encode() if isinstance(data, str) else data)
    return str(root)


def create_tarball(files, *extra_members, prefix="package/"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for path, data in files.items():
            member = tarfile.TarInfo(prefix + path)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        for member in extra_members:
            tar.addfile(member)
    return buffer.getvalue()


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return buffer.getvalue()


class ArchiveServer:
    """Serves `routes`. Each value is a body, a redirect URL, or (status, headers, body)."""

    def __init__(self, **routes):
        self.routes, self.requests = routes, []
        server = self

        class RouteHandler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append((self.path, self.headers["Authorization"]))
                route = server.routes.get(self.path[1:], (404, {}, b""))
                if not isinstance(route, tuple):
                    is_file = isinstance(route, bytes)
                    route = (200, {}, route) if is_file else (302, {"Location": route}, b"")
                status, headers, body = route
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), RouteHandler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()
