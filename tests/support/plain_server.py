"""An MCP server on stdio without the SDK, so that it starts quickly and can misbehave.

Its arguments are options:
    modern           supports only 2026-07-28
    ignore-unknown   sends no response to an unknown method
    strict           exits unless `initialize` is the first request
    mute             never responds
    broken           exits at once, with an error as Node prints it
    ignore-sigterm   has a child, and keeps running after stdin closes and after SIGTERM
    banner           prints a banner on stdout
    roots            requests roots after the handshake and after each change, outside any call
    delay=S          starts after S seconds
    name=X           its name in `serverInfo`; version=X is its protocol version
    bundle=U         offers the URL U for the reference library
    starts=F         appends its pid and the time to the file F
    tools=F          lists the tools in the JSON file F
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

PREFIX = "io.modelcontextprotocol/"
OPTIONS = {name: value for name, _, value in (argument.partition("=") for argument in sys.argv[1:])}
IS_MODERN = "modern" in OPTIONS
SERVER_INFO = {"name": OPTIONS.get("name", "plain"), "version": "1"}
BUNDLE = {"name": "plain", "url": OPTIONS.get("bundle")}
META = {PREFIX + "serverInfo": SERVER_INFO} if IS_MODERN else {}
META |= {"tabrelay/reference": BUNDLE} if BUNDLE["url"] else {}
CAPABILITIES = {"tools": {"listChanged": True}, "resources": {"subscribe": True}}
ROOTS_TRIGGERS = ("notifications/initialized", "notifications/roots/list_changed")
TOOL_NAMES = ["echo", "about", "respond", "grow", "crash", "hang", "say", "flood", "touch", "big"]

tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOL_NAMES]
received_methods, listen_requests, subscribed_uris, child_pids, roots = [], {}, set(), [], []
lock = threading.Lock()


def write_stdout(text):
    with lock:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def send_message(**message):
    write_stdout(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def send_notification(method, **params):
    for id in listen_requests if IS_MODERN else [None]:
        meta = {"_meta": {PREFIX + "subscriptionId": id}} if IS_MODERN else {}
        send_message(method=f"notifications/{method}", params=params | meta)


def create_json_result(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def flood_output(stream):
    log_notification = {
        "jsonrpc": "2.0",
        "method": "notifications/message",
        "params": {"data": "x"},
    }
    change_notification = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    line = {"logs": json.dumps(log_notification), "changes": json.dumps(change_notification)}.get(
        stream, "noise"
    )
    while True:
        (sys.stderr.write if stream == "stderr" else write_stdout)(f"{line}\n" * 500)


def call_tool(name, arguments, params):
    match name:
        case "about":
            details = {
                "pid": os.getpid(),
                "children": child_pids,
                "cwd": str(Path.cwd()),
                "seen": received_methods,
            }
            details["roots"] = roots
            extra_fields = {
                "env": dict(os.environ),
                "argv": sys.argv[1:],
                "meta": params.get("_meta"),
            }
            return {"result": create_json_result(details | extra_fields)}
        case "respond":
            return arguments
        case "big":
            return {"result": {"content": [{"type": "text", "text": "x" * arguments["size"]}]}}
        case "grow":
            tools.append({"name": arguments["name"], "inputSchema": {"type": "object"}})
            send_notification("tools/list_changed")
        case "touch":
            for uri in subscribed_uris:
                send_notification("resources/updated", uri=uri)
            return {"result": create_json_result(sorted(subscribed_uris))}
        case "crash":
            write_stdout(arguments.get("stdout", "") % {"id": params["_meta"]["progressToken"]})
            print("RuntimeError: out of splats", file=sys.stderr, flush=True)
            os._exit(3)
        case "echo" if "seconds" in arguments:
            time.sleep(arguments["seconds"])
        case "hang":
            return None
        case "say":
            print(arguments["text"].format(**os.environ), file=sys.stderr, flush=True)
        case "flood":
            threading.Thread(target=flood_output, args=[arguments["stream"]], daemon=True).start()
    return {"result": create_json_result(arguments)}


def handle_request(id, method, params):
    if IS_MODERN and PREFIX + "protocolVersion" not in params.get("_meta", {}):
        return {"error": {"code": -32022, "message": "Only 2026-07-28"}}
    match method:
        case "server/discover" if IS_MODERN:
            handshake = {"supportedVersions": ["2026-07-28"], "_meta": META}
            return {"result": handshake | {"capabilities": CAPABILITIES}}
        case "initialize":
            handshake = {
                "protocolVersion": OPTIONS.get("version", "2025-06-18"),
                "serverInfo": SERVER_INFO,
            }
            extra_fields = {"capabilities": CAPABILITIES, "instructions": "Be kind.", "_meta": META}
            return {"result": handshake | extra_fields}
        case "subscriptions/listen":
            listen_requests[id] = params["notifications"]
            subscribed_uris.clear()
            subscribed_uris.update(listen_requests[id].get("resourceSubscriptions", []))
            send_notification("subscriptions/acknowledged", notifications=listen_requests[id])
            return None
        case "resources/subscribe":
            subscribed_uris.add(params["uri"])
            return {"result": {}}
        case "tools/list":
            offset = int(params.get("cursor", 0))
            extra_fields = {"nextCursor": str(offset + 4)} if offset + 4 < len(tools) else {}
            return {"result": {"tools": tools[offset : offset + 4], **extra_fields}}
        case "resources/list":
            return {"result": {"resources": [{"uri": "plain://note", "name": "note"}]}}
        case "resources/read":
            return {"result": {"contents": [{"uri": params["uri"], "text": "a note"}]}}
        case "tools/call":
            return call_tool(params["name"], params.get("arguments", {}), params)
    return (
        None
        if "ignore-unknown" in OPTIONS
        else {"error": {"code": -32601, "message": "Unknown method"}}
    )


def apply_startup_options():
    time.sleep(float(OPTIONS.get("delay", 0)))
    if "starts" in OPTIONS:
        with Path(OPTIONS["starts"]).open("a") as file:
            print(os.getpid(), time.time(), file=file)
    if "tools" in OPTIONS:
        tools[:] = json.loads(Path(OPTIONS["tools"]).read_text())["tools"]
    if "broken" in OPTIONS:
        sys.exit("Error: Cannot find module 'splat'\n    at load (node:internal)\n\nNode.js v22")
    if "banner" in OPTIONS:
        write_stdout("Listening on stdio!\r\n\n")
    if "ignore-sigterm" in OPTIONS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child_pids.append(
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(90)"]).pid
        )


def main():
    apply_startup_options()
    for line in sys.stdin.buffer:
        message = json.loads(line)
        method, params = message.get("method"), message.get("params", {})
        if "strict" in OPTIONS and not received_methods and method != "initialize":
            sys.exit("expected initialize")
        if len(received_methods) < 100:
            received_methods.append(method)
        if method == "notifications/cancelled":
            listen_requests.pop(params["requestId"], None)
        if "roots" in OPTIONS and method in ROOTS_TRIGGERS:
            send_message(id="roots", method="roots/list")
        if method is None:
            roots[:] = [root["uri"] for root in message["result"]["roots"]]
        if method is None or "id" not in message or "mute" in OPTIONS:
            continue
        if response := handle_request(message["id"], method, params):
            if IS_MODERN and "result" in response:
                response["result"].setdefault("resultType", "complete")
            send_message(id=message["id"], **response)
    if "ignore-sigterm" in OPTIONS:
        time.sleep(90)
    os._exit(0)


if __name__ == "__main__":
    main()
