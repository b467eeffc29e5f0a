"""Chromium, driven by Playwright, and a web server for the pages that it opens.

Playwright's synchronous API occupies the thread's event loop, so no async test can run while a
browser is open. Scope a browser to one test or one module of synchronous tests, never to the pytest
session.
"""

import json
import mimetypes
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from relay import DEFAULT_PORT
from relay.sources.tabs.page_script import build_page_script
from tests.support import requirements

NATIVE_WEBMCP_FLAG = "--enable-blink-features=WebMCP"
# The default ports of tabrelay and other relays, which the developer may be running.
BLOCKED_PORTS = (DEFAULT_PORT, 8791, "93??")
# The hub treats this name as a shared script host. In tests it resolves to loopback.
SHARED_SCRIPT_HOST = "cdn.jsdelivr.net"
_WAIT_FOR_STATE_SCRIPT = """state => new Promise((resolve, reject) => {
  const checkState = () => tabrelay.status.state === state && resolve(tabrelay.status.message);
  tabrelay.addEventListener("statuschange", checkState);
  checkState();
  const onTimeout = () =>
    reject(new Error(`Expected ${state}, got ${JSON.stringify(tabrelay.status)}`));
  setTimeout(onTimeout, 30000);
})"""


@contextmanager
def launch_chromium(*arguments, running_browser=None):
    """Launch headless Chromium. To launch a second browser, pass the first as `running_browser`.

    Only 127.0.0.1, localhost, *.test and `SHARED_SCRIPT_HOST` resolve, all to loopback.
    """
    executable = requirements.require_chromium()
    host_rules = [
        *(f"MAP *:{port} ~NOTFOUND" for port in BLOCKED_PORTS),
        *(
            f"MAP {name} 127.0.0.1"
            for name in ("127.0.0.1", "localhost", "*.test", SHARED_SCRIPT_HOST)
        ),
        "MAP * ~NOTFOUND",
    ]
    resolver_flag = f"--host-resolver-rules={','.join(host_rules)}"

    def launch_browser(browser_type):
        flags = [resolver_flag, "--no-proxy-server", "--disable-gpu", *arguments]
        return browser_type.launch(executable_path=executable, args=flags)

    if running_browser:
        with launch_browser(running_browser.browser_type) as browser:
            yield browser
    else:
        with sync_playwright() as playwright, launch_browser(playwright.chromium) as browser:
            yield browser


@contextmanager
def open_unmanaged_tab(browser, url):
    """Open a tab outside Playwright's control, and yield a function that sends it CDP commands.

    Playwright keeps its own tabs in the foreground, where Chromium does not freeze them.
    """
    devtools = browser.new_browser_cdp_session()
    target = devtools.send("Target.createTarget", {"url": url})
    session = devtools.send("Target.attachToTarget", target)

    def send_command(method, **params):
        message = json.dumps({"id": 1, "method": method, "params": params})
        devtools.send("Target.sendMessageToTarget", {**session, "message": message})

    try:
        yield send_command
    finally:
        devtools.send("Target.closeTarget", target)


class StaticSite:
    """A context manager that serves static files on a free loopback port."""

    def __init__(self):
        self._files = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _StaticFileHandler)
        self._server.files = self._files
        self.port = self._server.server_port
        self.origin = f"http://127.0.0.1:{self.port}"

    def add_file(self, path, body, headers=None):
        """Serve `body`, a string or a `Path`, at `path`, and return its URL."""
        data = body.read_bytes() if isinstance(body, Path) else body.encode()
        content_type = mimetypes.guess_type(path)[0] or "text/html"
        self._files[path] = (
            data,
            {"Content-Type": f"{content_type}; charset=utf-8", **(headers or {})},
        )
        return self.origin + path

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _StaticFileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        entry = self.server.files.get(self.path.partition("?")[0])
        data, headers = entry or (b"", {})
        with suppress(ConnectionError):
            self.send_response(200 if entry else 404)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def serve_app_page(
    site, port, script="", *, attributes="", preceding_html="", path="/", headers=None
):
    """Return the URL of a page that loads the page script for `port`, then runs `script`."""
    site.add_file("/tabrelay.js", build_page_script(port))
    script_tag = f'<script src="/tabrelay.js" {attributes}></script>'
    head = f"<!doctype html><title>App</title>{preceding_html}{script_tag}"
    html = f"{head}<body><script>{script}</script>"
    return site.add_file(path, html, headers)


def serve_embed_page(site, host, port, script):
    """Return the URL of a page that runs the WebMCP polyfill, `script` and an embed script.

    The embed script is webmcp-local-relay's. The site `host` serves it, and it connects to `port`.
    """
    package_directory = requirements.require_node_modules() / "@mcp-b"
    site.add_file("/polyfill.js", package_directory / "global/dist/index.iife.js")
    for name in ("widget.html", "embed.js"):
        embed_url = host.add_file(
            f"/{name}", package_directory / "webmcp-local-relay/dist/browser" / name
        )
    return site.add_file(
        "/embed",
        f'<title>App</title><script src="/polyfill.js"></script><script>{script}</script>'
        f'<script src="{embed_url}" data-relay-port="{port}"></script>',
    )


def wait_for_state(page, state):
    """Wait until `tabrelay.status.state` equals `state`, and return the status message."""
    return page.evaluate(_WAIT_FOR_STATE_SCRIPT, state)
