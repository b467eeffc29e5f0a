"""Compares tabrelay to webmcp-local-relay in Chromium: `python -m tests.bench.page`.

Each relay connects a minimal stdio client to a page that registers the same tools on the same
WebMCP polyfill. Messages stay under webmcp-local-relay's limit of 1 MB.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from urllib.parse import urljoin

from relay.protocol.hub.commands import AllowOrigin
from tests.support import requirements
from tests.support.browser import (
    StaticSite,
    launch_chromium,
    open_unmanaged_tab,
    serve_app_page,
    serve_embed_page,
)
from tests.support.hub_fixture import HubFixture, stop_hubs
from tests.support.waiting import find_free_port

ROUND_COUNT = 7
TOOLS_SCRIPT = """
const createTextResult = (text) => ({content: [{type: "text", text}]});
const createScene = (count) => JSON.stringify(
  Array.from({length: count}, (_, id) => ({id, kind: "tree", position: [id / 7, 0, id / 3]})));
const [small, large] = [createScene(150), createScene(9500)];
const image = {content: [{type: "image", mimeType: "image/png", data: (() => {
  const canvas = Object.assign(document.createElement("canvas"), {width: 440, height: 440});
  const pixels = new ImageData(440, 440);
  pixels.data.forEach((_, index) => {
    pixels.data[index] = index % 4 === 3 ? 255 : Math.random() * 256;
  });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas.toDataURL().split(",")[1];
})()}]};
const tools = {
  echo: ({value}) => createTextResult(String(value.length)),
  small: () => createTextResult(small),
  large: () => createTextResult(large),
  image: () => image,
};
const inputSchema = {type: "object", properties: {value: {type: "string"}}};
for (const [name, execute] of Object.entries(tools)) {
  document.modelContext.registerTool({name, description: name, inputSchema, execute});
}
"""
PAGE_LOAD_LABEL = "page load to first response"
# Row label: (tool, argument value, batch size, repeat count).
CALL_CASES = {
    "small call": ("echo", "x", 1, 100),
    "burst of 500": ("echo", "x", 500, 1),
    "10 KB scene": ("small", "", 1, 50),
    "700 KB scene": ("large", "", 1, 5),
    "900 KB image": ("image", "", 1, 5),
    "900 KB argument": ("echo", "x" * 900_000, 1, 5),
}


class PageBenchmarkClient:
    """A stdio client that only reads lines while timing, so that the time is the relay's."""

    def __init__(self, command, url, send_devtools_command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, bufsize=1 << 20, **pipes)
        self.url, self._send_devtools_command, self._request_ids = (
            url,
            send_devtools_command,
            count(),
        )
        client_info = {"name": "bench", "version": "1"}
        self.time_request(
            "initialize",
            {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client_info},
        )
        self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def time_request(self, method, params, batch_size=1):
        """Send `batch_size` requests at once. Return the elapsed milliseconds and the responses."""
        requests = (
            {"id": next(self._request_ids), "method": method, "params": params}
            for _ in range(batch_size)
        )
        data = "".join(
            json.dumps({"jsonrpc": "2.0", **request}) + "\n" for request in requests
        ).encode()
        start_time, responses = time.perf_counter(), []
        self.process.stdin.write(data)
        self.process.stdin.flush()
        while len(responses) < batch_size:
            line = self.process.stdout.readline()
            assert line, "the relay process exited"
            if b'"method"' not in line[:40]:
                responses.append(line)
        return (time.perf_counter() - start_time) * 1e3, responses

    def time_page_load(self):
        """Return the milliseconds from navigation to the first successful tool response."""
        self._send_devtools_command("Page.navigate", url=urljoin(self.url, "/blank"))
        time.sleep(0.5)  # lets the previous page unload
        start_time = time.perf_counter()
        self._send_devtools_command("Page.navigate", url=self.url)
        while not is_success_response(
            self.time_request("tools/call", {"name": "small", "arguments": {}})[1][0]
        ):
            assert time.perf_counter() - start_time < 30, "the page did not pair"
            time.sleep(0.005)
        return (time.perf_counter() - start_time) * 1e3

    def time_calls(self, tool, value, batch_size, repeat_count):
        params = {"name": tool, "arguments": {"value": value}}
        runs = [self.time_request("tools/call", params, batch_size) for _ in range(repeat_count)]
        assert all(
            is_success_response(response) for _, responses in runs for response in responses
        ), tool
        return statistics.median(duration_ms for duration_ms, _ in runs)


def is_success_response(line):
    result = json.loads(line).get("result")
    return result is not None and not result.get("isError")


def measure_rounds(browser, site, exit_stack):
    """Return each row's durations for tabrelay and for the baseline, measured alternately."""
    hub, port = HubFixture(), find_free_port()
    hub.send_command(AllowOrigin(site.origin))
    baseline_script = requirements.require_node_modules() / "@mcp-b/webmcp-local-relay/dist/cli.js"
    baseline_url = serve_embed_page(site, site, port, TOOLS_SCRIPT)
    tabrelay_url = serve_app_page(
        site, hub.port, TOOLS_SCRIPT, preceding_html='<script src="/polyfill.js"></script>'
    )
    commands = {
        tabrelay_url: hub.create_command("stdio"),
        baseline_url: [requirements.require_node(), baseline_script, "--port", str(port)],
    }
    clients = []
    for url, command in commands.items():
        # Playwright's own tabs copy each frame to DevTools, which takes longer than the call.
        send_devtools_command = exit_stack.enter_context(
            open_unmanaged_tab(browser, site.add_file("/blank", ""))
        )
        clients.append(client := PageBenchmarkClient(command, url, send_devtools_command))
        exit_stack.enter_context(client.process)
        exit_stack.callback(client.process.terminate)
    durations_by_label = {label: ([], []) for label in (PAGE_LOAD_LABEL, *CALL_CASES)}
    for _ in range(ROUND_COUNT):
        for label, relay_durations in durations_by_label.items():
            for durations, client in zip(relay_durations, clients, strict=True):
                durations.append(
                    client.time_page_load()
                    if label == PAGE_LOAD_LABEL
                    else client.time_calls(*CALL_CASES[label])
                )
    return durations_by_label


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        launch_chromium() as browser,
        StaticSite() as site,
        ExitStack() as exit_stack,
    ):
        # webmcp-local-relay writes its port to a file in the home directory.
        os.environ["TABRELAY_HOME"] = os.environ["HOME"] = home
        exit_stack.callback(stop_hubs, home)
        durations_by_label = measure_rounds(browser, site, exit_stack)
    print(f"{'median, ms':28}{'tabrelay':>10}{'webmcp-local-relay':>20}{'ratio':>8}")
    for label, durations in durations_by_label.items():
        tabrelay_ms, baseline_ms = map(statistics.median, durations)
        print(f"{label:28}{tabrelay_ms:10.2f}{baseline_ms:20.2f}{baseline_ms / tabrelay_ms:7.1f}x")


if __name__ == "__main__":
    main()
