"""Benchmarks the HTTP gateway: `python -m tests.bench.http`.

One client calls the same tab through tabrelay, with a token, policy and history, and through a
baseline without them: an official SDK's HTTP server in front of a WebSocket.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count

import httptools
import psutil

from tests.support import requirements
from tests.support.gateway import TOKEN
from tests.support.hub_fixture import HubFixture, stop_hubs
from tests.support.waiting import find_free_port, wait_until

TAB_SCRIPT = """
import WebSocket from "ws";
const origin = "https://3dstreet.app";
const socket = new WebSocket(`ws://127.0.0.1:${process.argv[1]}`, { origin });
const createScene = (size) => JSON.stringify('{"id":"tree","at":[1,2,3]},'.repeat(size / 27));
const scenes = {};
socket.on("message", (data) => {
  const { id, method, params } = JSON.parse(data);
  if (id === undefined) return;
  let result = '{"tools":[{"name":"get","inputSchema":{"type":"object"}}]}';
  if (method === "tools/call") {
    const { size } = params.arguments;
    result = `{"content":[{"type":"text","text":${(scenes[size] ??= createScene(size))}}]}`;
  }
  socket.send(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`);
});
"""
TYPESCRIPT_RELAY_SCRIPT = """
import { createServer } from "node:http";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { WebSocketServer } from "ws";
const [port, tabPort] = process.argv.slice(1).map(Number);
const pending = new Map(), sessions = new Map();
let tab, lastId = 0;
new WebSocketServer({ host: "127.0.0.1", port: tabPort }).on("connection", (socket) => {
  tab = socket.on("message", (data) => {
    const { id, result } = JSON.parse(data);
    pending.get(id)(result);
    pending.delete(id);
  });
});
async function createSession() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, transport),
    enableJsonResponse: true,
  });
  const server = new Server({ name: "relay", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler(CallToolRequestSchema, ({ method, params }) => new Promise((resolve) => {
    tab.send(JSON.stringify({ id: ++lastId, method, params }));
    pending.set(lastId, resolve);
  }));
  await server.connect(transport);
  return transport;
}
createServer({ keepAliveTimeout: 120000 }, async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await createSession());
  transport.handleRequest(request, response);
}).listen(port, "127.0.0.1");
"""
PYTHON_RELAY_SCRIPT = """
import asyncio, itertools, json, sys, uvicorn, uvloop, websockets
from mcp.server import Server

pending, ids, tabs = {}, itertools.count(), []

async def handle_tab(tab):
    tabs.append(tab)
    async for frame in tab:
        response = json.loads(frame)
        pending.pop(response["id"]).set_result(response["result"])

async def call_tool(ctx, params):
    future = pending[id := next(ids)] = asyncio.Future()
    await tabs[0].send(json.dumps({"id": id, "method": "tools/call", "params": dict(ctx.params)}))
    return await future

async def main(port, tab_port):
    await websockets.serve(handle_tab, "127.0.0.1", tab_port, max_size=None, compression=None)
    app = Server("relay", on_call_tool=call_tool).streamable_http_app(json_response=True)
    config = uvicorn.Config(app, port=port, log_level="critical", timeout_keep_alive=120)
    await uvicorn.Server(config).serve()

uvloop.run(main(*map(int, sys.argv[1:])))
"""


class BenchmarkHttpClient:
    """A session on one connection. It parses no JSON, so that only the relay is measured."""

    def __init__(self, port):
        self._socket, self._ids = socket.create_connection(("127.0.0.1", port)), count()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser = httptools.HttpResponseParser(self)
        self._request_head = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {TOKEN}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        ).encode()
        info = {"name": "bench", "version": "1"}
        params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}
        self._post_message({"id": next(self._ids), "method": "initialize", "params": params})
        self._post_message({"method": "notifications/initialized"})

    def time_call(self, size=27, **extra_arguments):
        """Return the latency in seconds, or None if the response is not from the tab."""
        params = {"name": "get", "arguments": {"size": size, **extra_arguments}}
        seconds = self._post_message(
            {"id": next(self._ids), "method": "tools/call", "params": params}
        )
        return seconds if b"tree" in self._body_prefix and self._body_bytes > size else None

    def on_header(self, name, value):
        if name.lower() == b"mcp-session-id" and value not in self._request_head:
            self._request_head += b"%b: %b\r\nMCP-Protocol-Version: 2025-11-25\r\n" % (name, value)

    def on_body(self, data):
        self._body_prefix = self._body_prefix or data[:200]
        self._body_bytes += len(data)

    def on_message_complete(self):
        self._is_complete = True

    def close(self):
        self._socket.close()

    def _post_message(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        request = b"%bContent-Length: %d\r\n\r\n%b" % (self._request_head, len(body), body)
        self._body_prefix, self._body_bytes, self._is_complete = b"", 0, False
        start_time = time.perf_counter()
        self._socket.sendall(request)
        while not self._is_complete:
            data = self._socket.recv(1 << 20)
            assert data, "the relay closed the connection"
            self._parser.feed_data(data)
        return time.perf_counter() - start_time


def create_node_command(script, *args):
    return [requirements.require_node(), "--input-type=module", "-e", script, *map(str, args)]


def connect_with_retry(port):
    while True:
        with suppress(ConnectionRefusedError):
            return BenchmarkHttpClient(port)
        time.sleep(0.005)


def measure_relay(name):
    port, hub = find_free_port(), HubFixture()
    command = {
        "tabrelay": hub.create_command("http", "--listen", str(port)),
        "TypeScript SDK": create_node_command(TYPESCRIPT_RELAY_SCRIPT, port, hub.port),
        "Python SDK": [sys.executable, "-c", PYTHON_RELAY_SCRIPT, str(port), str(hub.port)],
    }[name]
    with ExitStack() as stack:

        def spawn_process(command):
            directory, devnull = requirements.require_node_modules().parent, subprocess.DEVNULL
            process = subprocess.Popen(command, cwd=directory, stdout=devnull, stderr=devnull)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        def measure_median_ms(call_count, **arguments):
            return (
                statistics.median(client.time_call(**arguments) for _ in range(call_count)) * 1000
            )

        def measure_memory_mb():
            return sum(process.memory_info().rss for process in (relay, *relay.children())) / 1e6

        stack.callback(stop_hubs, hub.home)
        start_time, relay = time.perf_counter(), spawn_process(command)
        client = stack.enter_context(closing(connect_with_retry(port)))
        measurements = {"start to handshake, ms": (time.perf_counter() - start_time) * 1000}
        spawn_process(create_node_command(TAB_SCRIPT, hub.port))
        wait_until(client.time_call, "the tab")
        measure_median_ms(1000)
        measurements["small call, ms"] = measure_median_ms(1000)
        measurements["memory, MB"] = measure_memory_mb()
        clients = [stack.enter_context(closing(BenchmarkHttpClient(port))) for _ in range(50)]
        with ThreadPoolExecutor(len(clients)) as pool:
            start_time = time.perf_counter()
            assert all(
                pool.map(lambda session: all(session.time_call() for _ in range(40)), clients)
            )
            measurements["50 clients, 40 calls each, ms"] = (
                time.perf_counter() - start_time
            ) * 1000
        measurements["1 MB result, ms"] = measure_median_ms(20, size=1_000_000)
        measurements["8 MB result, ms"] = measure_median_ms(7, size=8_000_000)
        measurements["3 MB argument, ms"] = measure_median_ms(7, data="x" * 3_000_000)
        measurements["memory after, MB"] = measure_memory_mb()
    return measurements


def main():
    with tempfile.TemporaryDirectory(prefix="tabrelay-") as home:
        os.environ.update(TABRELAY_HOME=home, TABRELAY_TOKEN=TOKEN)
        results = {
            name: measure_relay(name) for name in ("tabrelay", "TypeScript SDK", "Python SDK")
        }
    tabrelay_results = results.pop("tabrelay")
    print(f"{'':32}{'tabrelay':>10}" + "".join(f"{name:>22}" for name in results))
    for metric, value in tabrelay_results.items():
        comparisons = (
            f"{baseline[metric]:14.2f} ({baseline[metric] / value:4.1f}x)"
            for baseline in results.values()
        )
        print(f"{metric:32}{value:10.2f}{''.join(comparisons)}")


if __name__ == "__main__":
    main()
