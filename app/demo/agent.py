"""The demo's agent: the `mcp` package's client on a real `tabrelay stdio`."""

import asyncio
import importlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from relay import VERSION
from relay.util.paths import get_home_directory
from relay.util.system import create_python_command

if TYPE_CHECKING:
    from mcp import Client

AGENT_NAME = "Demo agent"


class AgentResponse(msgspec.Struct):
    """`error` is the relay's error code, "failed" for a tool error, or "" on success."""

    error: str = ""
    message: str = ""


class Agent:
    def __init__(self, client: "Client") -> None:
        self._client = client

    async def call_tool(self, tool: str, arguments: dict[str, Any] | None = None) -> AgentResponse:
        from mcp import MCPError

        try:
            result = await self._client.call_tool(
                tool, arguments, progress_callback=_ignore_progress
            )
        except MCPError as error:
            return AgentResponse("failed", str(error))
        text = "".join(block.text for block in result.content if block.type == "text")
        if not result.is_error:
            return AgentResponse(message=text)
        try:
            return msgspec.json.decode(text, type=AgentResponse)
        except msgspec.DecodeError:
            return AgentResponse("failed", text)


async def _ignore_progress(progress: float, total: float | None, message: str | None) -> None:
    """A callback makes the client request progress, which the dashboard then shows."""


@asynccontextmanager
async def start_agent(port: int) -> AsyncIterator[Agent]:
    # The import takes about a second, and would block the dashboard's event loop.
    await asyncio.to_thread(importlib.import_module, "mcp")
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.types import Implementation

    command = [*create_python_command("app"), "stdio", "--port", str(port)]
    server = StdioServerParameters(
        command=command[0], args=command[1:], env={"TABRELAY_HOME": str(get_home_directory())}
    )
    client_info = Implementation(name=AGENT_NAME, version=VERSION)
    with Path(os.devnull).open("w") as error_log:
        async with Client(stdio_client(server, error_log), client_info=client_info) as client:
            yield Agent(client)
