import asyncio
import json
import socket
from types import SimpleNamespace

import pytest

from relay.hub_client.async_control_client import AsyncControlClient
from relay.hub_client.control_client import HubDisconnectedError
from relay.protocol.hub.commands import CreateLink, SubscribeToEvents
from relay.protocol.hub.records import CallsEvent
from relay.util.errors import UserError


@pytest.fixture
async def connection():
    """A client, its received events, and the hub's end of its socket."""
    client_socket, hub_socket = socket.socketpair()
    events = []
    client = await AsyncControlClient.open(client_socket, on_event=events.append)
    reader, writer = await asyncio.open_connection(sock=hub_socket)
    yield SimpleNamespace(client=client, events=events, reader=reader, writer=writer)
    client.close()
    writer.close()
    await client.wait_closed()


async def start_command(connection):
    """Return the task of a new command, and the request id that the hub received."""
    task = asyncio.create_task(connection.client.send_command(CreateLink()))
    return task, json.loads(await connection.reader.readline())["id"]


def write_messages(connection, *messages):
    connection.writer.write("".join(json.dumps(message) + "\n" for message in messages).encode())


async def test_out_of_order_responses_are_matched_by_id(connection):
    first_task, first_id = await start_command(connection)
    second_task, second_id = await start_command(connection)
    write_messages(connection, {"id": second_id, "answer": "b"}, {"id": first_id, "answer": "a"})
    assert (await first_task, await second_task) == ("a", "b")


async def test_error_response_raises_user_error(connection):
    task, request_id = await start_command(connection)
    write_messages(connection, {"id": request_id, "problem": "No such room"})
    with pytest.raises(UserError, match="No such room"):
        await task


async def test_response_to_cancelled_command_is_ignored(connection):
    cancelled_task, cancelled_id = await start_command(connection)
    cancelled_task.cancel()
    task, request_id = await start_command(connection)
    write_messages(
        connection, {"id": cancelled_id, "answer": "a"}, {"id": request_id, "answer": "b"}
    )
    assert await task == "b"


async def test_response_callback_runs_in_order_with_events(connection):
    connection.client.submit_command(
        SubscribeToEvents(), lambda _: connection.events.append("response")
    )
    request_id = json.loads(await connection.reader.readline())["id"]
    event = {"event": {"type": "CallsEvent", "calls": []}}
    write_messages(connection, event, {"id": request_id}, event)
    connection.writer.close()
    await connection.client.wait_closed()
    assert connection.events == [CallsEvent([]), "response", CallsEvent([])]


async def test_disconnect_fails_pending_and_later_commands(connection):
    task, _ = await start_command(connection)
    connection.writer.close()
    with pytest.raises(UserError, match="may or may not have run"):
        await task
    with pytest.raises(HubDisconnectedError):
        await connection.client.send_command(CreateLink())
