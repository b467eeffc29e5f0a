"""Delivers one result from a scripted tab to a named client."""

from tests.support.core_harness import CoreHarness
from tests.support.peers import create_tool


def deliver_result(result, client_name, **tool_fields):
    """Return the client, and the response to its call of a tool that returns `result`."""
    core = CoreHarness()
    core.connect_tab(
        [create_tool("get", **tool_fields)], {"tools/call": lambda params: {"result": result}}
    )
    client = core.connect_client(name=client_name)
    return client, client.call("get")
