"""A tab without a browser, which implements the page script's protocol over a WebSocket."""

import asyncio
from base64 import b64encode
from contextlib import suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException
from websockets.typing import Origin, Subprotocol

from app.demo.snapshot import render_snapshot
from app.demo.street import TOOLS, Json, Street, StreetError
from relay.protocol import jsonrpc

SIMULATED_TAB_TITLE = "Street editor (simulated)"
UNPAIRED_CLOSE_CODE = 4001


class SimulatedTab:
    def __init__(self, street: Street, origin: str, port: int) -> None:
        self._street, self._origin, self._port = street, origin, port

    async def run(self) -> None:
        """Connect, and reconnect after a rejection or disconnection, until the user unpairs it."""
        while True:
            with suppress(OSError, WebSocketException):
                async with connect(
                    f"ws://127.0.0.1:{self._port}/?tab=simulated",
                    origin=Origin(self._origin),
                    subprotocols=[Subprotocol("tabrelay.v1")],
                    proxy=None,
                ) as socket:
                    with suppress(WebSocketException):
                        await self._serve_connection(socket)
                    if socket.close_code == UNPAIRED_CLOSE_CODE:
                        return
            await asyncio.sleep(0.3)

    async def _serve_connection(self, socket: ClientConnection) -> None:
        state = {
            "title": SIMULATED_TAB_TITLE,
            "url": f"{self._origin}/",
            "visible": True,
            "paused": False,
        }
        await socket.send(jsonrpc.encode_notification("tabrelay/state", state), text=True)
        request_tasks: dict[int, asyncio.Task[None]] = {}
        try:
            async for frame in socket:
                message = jsonrpc.decode(frame)
                if "id" in message:
                    request_tasks = {
                        request_id: task
                        for request_id, task in request_tasks.items()
                        if not task.done()
                    }
                    request_tasks[message["id"]] = asyncio.create_task(
                        self._handle_request(socket, message)
                    )
                elif task := request_tasks.get(message.get("params", {}).get("requestId")):
                    task.cancel()
        finally:
            for task in request_tasks.values():
                task.cancel()

    async def _handle_request(self, socket: ClientConnection, request: Json) -> None:
        results: dict[str, Json] = {
            "tools/list": {"tools": TOOLS},
            "resources/list": {"resources": []},
            "resources/templates/list": {"resourceTemplates": []},
            "prompts/list": {"prompts": []},
            "tabrelay/preview": {"text": self._street.describe_clear()},
        }
        with suppress(WebSocketException):
            if request["method"] == "tools/call":
                result = await self._call_tool(socket, request["params"])
            else:
                result = results.get(request["method"], {})
            await socket.send(jsonrpc.encode_response(request["id"], result), text=True)

    async def _call_tool(self, socket: ClientConnection, params: Json) -> Json:
        tool, arguments, meta = params["name"], params.get("arguments", {}), params["_meta"]
        if tool == "takeSnapshot":
            data = b64encode(await asyncio.to_thread(render_snapshot, self._street.layout)).decode()
            return {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}
        if tool == "simulateTraffic":
            await _send_simulation_progress(
                socket, arguments.get("seconds", 4), meta["progressToken"]
            )
        try:
            value = self._street.call_tool(tool, arguments, meta["tabrelay/actor"]["name"])
        except StreetError as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
        text = value if isinstance(value, str) else jsonrpc.encode(value).decode()
        return {"content": [{"type": "text", "text": text}]}


async def _send_simulation_progress(
    socket: ClientConnection, seconds: float, progress_token: int | str
) -> None:
    for minute in range(5, 61, 5):
        await asyncio.sleep(seconds / 12)
        message = f"Minute {minute} of the rush hour"
        params = {
            "progressToken": progress_token,
            "progress": minute,
            "total": 60,
            "message": message,
        }
        await socket.send(jsonrpc.encode_notification("notifications/progress", params), text=True)
