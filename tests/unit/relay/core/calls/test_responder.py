"""Each payload reaches the model once, and content of any type and size can be retrieved."""

import json

import pytest

from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.delivery import deliver_result
from tests.support.images import create_image_block, create_noise_image, decode_image_block
from tests.support.peers import (
    create_text_result,
    get_notes,
    get_result_text,
    parse_follow_up,
    read_all_text,
)

OBJECT_SCHEMA = {"type": "object"}
LONG_TEXT = "".join(f"line {number}: Straße\n" for number in range(80_000))


def connect_client_to_source(method, response, kind, list_entry):
    """Return a claude-ai client of a source that responds to `method` with `response`."""
    core = CoreHarness()
    handlers = {
        method: lambda params: response,
        f"{kind}/list": lambda params: {"result": {kind: [list_entry]}},
    }
    core.connect_tab([], handlers, kinds=(kind,))
    return core.connect_client(name="claude-ai")


@pytest.mark.parametrize("client_name", ["claude-code", "claude-ai", "codex"])
@pytest.mark.parametrize("side_length", [20, 200])
def test_image_repeated_in_structured_content_is_sent_once(client_name, side_length):
    block = create_image_block(create_noise_image(side_length, side_length))
    result = {"content": [block], "structuredContent": {"content": [block]}}
    client, response = deliver_result(result, client_name, outputSchema=OBJECT_SCHEMA)
    assert response["result"] == {"content": [block]}
    assert "outputSchema" not in client.list_tools()["get"]


@pytest.mark.parametrize(
    "structured_content",
    [{"content": LONG_TEXT[:60_000]}, {"result": [LONG_TEXT[:60_000]]}],
    ids=["string", "list"],
)
def test_text_repeated_in_structured_content_is_paged_once(structured_content):
    result = {**create_text_result(LONG_TEXT[:60_000]), "structuredContent": structured_content}
    client, response = deliver_result(result, "claude-code", outputSchema=OBJECT_SCHEMA)
    assert "isError" not in response["result"]
    assert read_all_text(client, response) == LONG_TEXT[:60_000]


def test_structured_content_keeps_fields_that_content_lacks():
    block = create_image_block(create_noise_image(20, 20))
    structured_content = {"width": 20, "url": f"data:image/png;base64,{block['data']}"}
    response = deliver_result(
        {"content": [block], "structuredContent": structured_content}, "codex"
    )[1]
    image, remainder = response["result"]["content"]
    assert image == block
    assert json.loads(remainder["text"]) == {
        "width": 20,
        "url": "[tabrelay: the same as the content above]",
    }


@pytest.mark.parametrize(
    "block",
    [
        {"type": "audio", "mimeType": "audio/wav", "data": "UklG" * 400_000},
        {"type": "resource", "resource": {"uri": "file:///a.glb", "blob": "UklG" * 400_000}},
    ],
    ids=["audio", "blob"],
)
def test_oversized_binary_block_is_retrievable_as_base64(block):
    client, response = deliver_result({"content": [block]}, "claude-ai")
    arguments = parse_follow_up(get_notes(response)[0])
    assert read_all_text(client, client.call("relay_result", arguments)) == "UklG" * 400_000
    assert get_error_code(client.call("relay_result", {**arguments, "block": 2})) == "not-found"


def test_oversized_text_resource_is_paged():
    contents = [{"uri": "a:b", "mimeType": "text/csv", "text": LONG_TEXT}]
    client = connect_client_to_source(
        "resources/read", {"result": {"contents": contents}}, "resources", {"uri": "a:b"}
    )
    first_page, note = client.request("resources/read", {"uri": "a:b"})["result"]["contents"]
    assert (first_page["uri"], first_page["mimeType"]) == ("a:b", "text/csv")
    remainder = read_all_text(client, client.call("relay_result", parse_follow_up(note["text"])))
    assert first_page["text"] + remainder == LONG_TEXT


def test_resource_within_message_limit_is_unchanged():
    result = {
        "contents": [{"uri": "a:b", "text": LONG_TEXT[:500_000]}, {"uri": "a:c", "blob": "AAAA"}]
    }
    client = connect_client_to_source(
        "resources/read", {"result": result}, "resources", {"uri": "a:b"}
    )
    assert client.request("resources/read", {"uri": "a:b"})["result"] == result


def test_prompt_is_adapted_and_keeps_roles():
    messages = [
        {"role": "user", "content": create_image_block(create_noise_image(2400, 10))},
        {"role": "assistant", "content": {"type": "text", "text": LONG_TEXT}},
    ]
    client = connect_client_to_source(
        "prompts/get", {"result": {"messages": messages}}, "prompts", {"name": "p"}
    )
    image, first_page, *_, note = client.request("prompts/get", {"name": "p"})["result"]["messages"]
    assert (image["role"], decode_image_block(image["content"]).width) == ("user", 2000)
    assert first_page["role"] == "assistant"
    response = client.call("relay_result", parse_follow_up(note["content"]["text"]))
    assert first_page["content"]["text"] + read_all_text(client, response) == LONG_TEXT


def test_oversized_error_is_truncated_and_retrievable():
    error = {"code": 7, "message": "Build failed", "data": LONG_TEXT}
    client = connect_client_to_source("tools/call", {"error": error}, "tools", {"name": "build"})
    received_error = client.call("build")["error"]
    assert (received_error["code"], received_error["message"].splitlines()[0]) == (
        7,
        "Build failed",
    )
    response = client.call("relay_result", parse_follow_up(received_error["message"]))
    assert get_result_text(response).startswith('{"code":7')
    assert json.loads(read_all_text(client, response)) == error


def test_oversized_resource_link_is_paged_as_text():
    link = {"type": "resource_link", "name": "model", "uri": "data:model/obj," + "v" * 1_200_000}
    client, response = deliver_result({"content": [link]}, "claude-ai")
    assert json.loads(read_all_text(client, response)) == link


def start_deferred_adaptation():
    """Return the client, its request id, and a function that completes the adaptation."""
    core, jobs = CoreHarness(), []
    core.run_in_thread = lambda function, on_done: jobs.append((function, on_done))
    result = create_text_result(LONG_TEXT[:200_000])
    core.connect_tab(["get"], {"tools/call": lambda params: {"result": result}})
    client = core.connect_client(name="claude-code")
    request_id = client.start_call("get")
    assert (client.list_responses(request_id), client.acknowledged_lines) == ([], [0])
    [(function, on_done)] = jobs
    return client, request_id, lambda: on_done(function())


def test_result_adapted_on_thread_gets_one_response_and_one_acknowledgement():
    client, request_id, finish_adaptation = start_deferred_adaptation()
    finish_adaptation()
    [response] = client.list_responses(request_id)
    assert LONG_TEXT.startswith(get_result_text(response))
    assert client.acknowledged_lines.count(request_id) == 1


def test_request_cancelled_during_adaptation_gets_no_response_and_one_acknowledgement():
    client, request_id, finish_adaptation = start_deferred_adaptation()
    client.cancel(request_id)
    finish_adaptation()
    assert client.list_responses(request_id) == []
    assert client.acknowledged_lines.count(request_id) == 1
