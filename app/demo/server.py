"""Serves the street editor's page and its JSON API on a free loopback port."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import msgspec

from app.demo.street import LANE_KINDS, TOOLS, Street, StreetError
from relay.sources.tabs.page_script import build_page_script

SITE_DIRECTORY = Path(__file__).with_name("site")
CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class EditorRequest(msgspec.Struct):
    tool: str
    arguments: dict[str, Any] = msgspec.field(name="input")
    author: str = msgspec.field(name="by")


class EditorRequestHandler(BaseHTTPRequestHandler):
    def __init__(self, street: Street, files: dict[str, str], *args: Any) -> None:
        self.street, self.files = street, files
        super().__init__(*args)

    def handle(self) -> None:
        # A traceback for a closed tab would be printed over the dashboard.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        name = self.path.partition("?")[0][1:] or "index.html"
        if name == "street":
            self.send_json(200, self.street.get_state())
        elif name == "setup":
            self.send_json(200, {"tools": TOOLS, "kinds": LANE_KINDS})
        elif name == "preview":
            self.send_json(200, self.street.describe_clear())
        elif name in self.files:
            self.send_body(200, CONTENT_TYPES[name.rpartition(".")[2]], self.files[name].encode())
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        if self.headers["Origin"] != f"http://127.0.0.1:{self.connection.getsockname()[1]}":
            self.send_json(403, "Only the editor's own page may change the street")
            return
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = msgspec.json.decode(body, type=EditorRequest)
            result = self.street.call_tool(request.tool, request.arguments, request.author)
        except (StreetError, msgspec.DecodeError, ValueError) as error:
            self.send_json(400, str(error))
        else:
            self.send_json(200, {"result": result, **self.street.get_state()})

    def send_json(self, status: int, value: Any) -> None:
        self.send_body(status, "application/json", msgspec.json.encode(value))

    def send_body(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve_editor(street: Street, hub_port: int) -> Iterator[str]:
    """Yield the page's origin, and serve until the context exits."""
    files = {path.name: path.read_text("utf-8") for path in SITE_DIRECTORY.iterdir()}
    files["tabrelay.js"] = build_page_script(hub_port)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(EditorRequestHandler, street, files)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
