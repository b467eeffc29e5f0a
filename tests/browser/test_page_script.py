"""A page's tools, resources and prompts, called by a real client through a real hub."""

import json
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image

from relay.protocol.hub.commands import AllowOrigin
from tests.support.browser import serve_app_page, wait_for_state
from tests.support.peers import MODERN_VERSION, get_relay_error, get_result_text
from tests.support.waiting import wait_until

RESULT_TOOLS_SCRIPT = """
const canvas = Object.assign(document.createElement("canvas"), {width: 3, height: 2});
const circular = {}; circular.self = circular;
const createJpeg = () => new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg"));
const cases = {
  text: () => "some text",
  unpairedSurrogate: () => "😀".slice(0, 1),
  json: async () => ({lanes: [1, null]}),
  undefined: () => {},
  document: () => ({type: "doc", content: [{type: "text", text: "rich"}]}),
  mcpResult: () => ({content: [{type: "text", text: "unchanged"}], extra: 1}),
  canvas: () => canvas,
  captionedImage: async () => ["Front", await createJpeg()],
  csv: () => new Blob(["a,b"], {type: "text/csv"}),
  binaryFile: () => new File([new Uint8Array([0, 255])], "a.glb", {type: "model/gltf-binary"}),
  error: () => { throw new RangeError("No lane 9"); },
  rejectedString: () => Promise.reject("a bare string"),
  circular: () => circular,
  oversized: () => "x".repeat(64 << 20),
  rpcError: () => { throw new tabrelay.RpcError(-32602, "Invalid lane"); },
};
tabrelay.registerTool({name: "runCase", execute: ({name}) => cases[name]()});
tabrelay.registerTool({
  name: "getActor",
  outputSchema: {type: "object"},
  execute: (_, {actor}) => actor,
});
"""
INTERACTIVE_TOOLS_SCRIPT = """
window.registration = new AbortController();
tabrelay.registerTool({name: "slow", execute(_, {signal, progress}) {
  window.signal = signal;
  progress(1, 2, "Half");
  return new Promise(() => {});
}}, {signal: registration.signal});
const params = {message: "Name?", requestedSchema: {type: "object", properties: {}}};
const inputRequests = {q: {method: "elicitation/create", params}};
tabrelay.registerTool({name: "elicit", execute: async (_, {elicit}) =>
  (await elicit(params)).content
});
tabrelay.registerTool({name: "requireInput", execute: (_, {inputResponses}) =>
  inputResponses?.q.content ?? {resultType: "input_required", inputRequests}
});
tabrelay.registerTool({
  name: "clearLayer",
  annotations: {destructiveHint: true},
  preview: ({layer}) => `Deletes 14 objects on ${layer}`,
  execute: (input) => input,
});
"""
RESOURCES_AND_PROMPTS_SCRIPT = """
tabrelay.registerResource({uri: "app://scene", execute: () => ({lanes: 2})});
tabrelay.registerResource({
  uriTemplate: "app://lane/{id}/{+path}",
  execute: (variables) => new Blob([JSON.stringify(variables)], {type: "text/plain"}),
  complete: ({value}) => [`${value}1`, `${value}2`],
});
tabrelay.registerPrompt({
  name: "review",
  arguments: [{name: "subject"}],
  execute: ({subject}) => `Review ${subject}`,
});
"""


@pytest.fixture
def pair_page(page, site, hub):
    def pair_page(script, **options):
        hub.send_command(AllowOrigin(site.origin))
        page.goto(serve_app_page(site, hub.port, script, **options))
        wait_for_state(page, "paired")

    return pair_page


@pytest.fixture
def run_case(pair_page, hub):
    """A function that runs one of RESULT_TOOLS_SCRIPT's `cases` and returns the response."""
    pair_page(RESULT_TOOLS_SCRIPT)
    client = hub.connect_client()
    return lambda name: client.call("runCase", {"name": name})


@pytest.fixture
def elicitation_client(pair_page, hub):
    pair_page(INTERACTIVE_TOOLS_SCRIPT)
    return hub.connect_client(capabilities={"elicitation": {}})


@pytest.fixture
def resource_client(pair_page, hub):
    pair_page(RESOURCES_AND_PROMPTS_SCRIPT)
    client = hub.connect_client()
    wait_until(lambda: client.request("prompts/list")["result"]["prompts"])
    return client


def test_tool_returning_string_or_json_produces_text(run_case):
    assert get_result_text(run_case("text")) == "some text"
    assert get_result_text(run_case("unpairedSurrogate")) == "\ufffd"
    assert get_result_text(run_case("json")) == '{"lanes":[1,null]}'
    assert get_result_text(run_case("undefined")) == "Done."
    assert json.loads(get_result_text(run_case("document")))["type"] == "doc"


def test_tool_returning_mcp_result_is_forwarded_unchanged(run_case):
    expected = {"content": [{"type": "text", "text": "unchanged"}], "extra": 1}
    assert run_case("mcpResult")["result"] == expected


def test_tool_returning_media_produces_block_for_mime_type(run_case):
    [block] = run_case("canvas")["result"]["content"]
    image = Image.open(BytesIO(b64decode(block["data"])))
    assert (block["mimeType"], image.format, image.size) == ("image/png", "PNG", (3, 2))
    caption, block = run_case("captionedImage")["result"]["content"]
    assert (caption["text"], block["type"], block["mimeType"]) == ("Front", "image", "image/jpeg")
    assert get_result_text(run_case("csv")) == "a,b"
    file = {"uri": "blob:a.glb", "mimeType": "model/gltf-binary", "blob": "AP8="}
    assert run_case("binaryFile")["result"]["content"] == [{"type": "resource", "resource": file}]


def test_tool_failure_produces_error_result(run_case):
    expected_texts = {"error": "No lane 9", "rejectedString": "a bare string", "circular": "ran"}
    for name, expected_text in expected_texts.items():
        response = run_case(name)
        assert response["result"]["isError"] and expected_text in get_result_text(response)


def test_tool_oversized_result_produces_rpc_error_and_keeps_connection(run_case):
    assert "64 MiB" in run_case("oversized")["error"]["message"]
    assert get_result_text(run_case("text")) == "some text"


def test_tool_throwing_rpc_error_produces_rpc_error(run_case):
    assert run_case("rpcError")["error"] == {"code": -32602, "message": "Invalid lane"}


def test_tool_with_output_schema_returns_actor_as_structured_content(pair_page, hub):
    pair_page(RESULT_TOOLS_SCRIPT)
    result = hub.connect_client(name="Robin").call("getActor")["result"]
    assert result["structuredContent"] == {"name": "Robin", "kind": "stdio"}


def test_running_call_reports_progress_until_cancelled(elicitation_client, page):
    client = elicitation_client
    request_id = client.start_call("slow", _meta={"progressToken": "token"})
    progress = client.wait_for_message("notifications/progress")["params"]
    assert progress == {"progressToken": "token", "progress": 1, "total": 2, "message": "Half"}
    client.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
    page.wait_for_function("signal.aborted")


@pytest.mark.parametrize("tool", ["elicit", "requireInput"])
def test_input_request_returns_client_response_to_tool(elicitation_client, tool):
    client = elicitation_client
    request_id = client.start_call(tool)
    elicitation = client.wait_for_message("elicitation/create")
    client.send({"id": elicitation["id"], "result": {"action": "accept", "content": {"a": 1}}})
    assert get_result_text(client.wait_for_response(request_id)) == '{"a":1}'


def test_confirmation_includes_tool_preview(elicitation_client):
    client = elicitation_client
    request_id = client.start_call("clearLayer", {"layer": "trees", "confirm": True})
    elicitation = client.wait_for_message("elicitation/create")
    assert "Deletes 14 objects on trees" in elicitation["params"]["message"]
    client.send({"id": elicitation["id"], "result": {"action": "accept", "content": {}}})
    assert get_result_text(client.wait_for_response(request_id)) == '{"layer":"trees"}'


def test_registration_change_updates_tool_list(elicitation_client, page):
    wait_until(lambda: "slow" in elicitation_client.list_tools())
    page.evaluate("registration.abort(); tabrelay.registerTool({name: 'late', execute: () => 1})")
    wait_until(lambda: {"slow", "late"} & elicitation_client.list_tools().keys() == {"late"})


def test_registered_resources_are_listed_and_readable(resource_client):
    def read_resource(uri):
        return resource_client.request("resources/read", {"uri": uri})["result"]["contents"][0]

    resources = resource_client.request("resources/list")["result"]["resources"]
    assert resources[0]["uri"] == "app://scene"
    expected = {"uri": "app://scene", "mimeType": "application/json", "text": '{"lanes":2}'}
    assert read_resource("app://scene") == expected
    assert read_resource("app://lane/a%20b/c/d")["text"] == '{"id":"a b","path":"c/d"}'


def test_resource_template_completes_argument(resource_client):
    ref = {"type": "ref/resource", "uri": "app://lane/{id}/{+path}"}
    params = {"ref": ref, "argument": {"name": "id", "value": "x"}}
    response = resource_client.request("completion/complete", params)
    assert response["result"]["completion"]["values"] == ["x1", "x2"]


def test_resource_change_notifies_subscriber(resource_client, page):
    resource_client.request("resources/subscribe", {"uri": "app://scene"})
    page.evaluate("tabrelay.resourceChanged('app://scene')")
    notification = resource_client.wait_for_message("notifications/resources/updated")
    assert notification["params"]["uri"] == "app://scene"


@pytest.mark.usefixtures("resource_client")
def test_prompt_returning_string_produces_user_message(hub):
    client = hub.connect_client(protocol=MODERN_VERSION)
    response = client.request("prompts/get", {"name": "review", "arguments": {"subject": "trees"}})
    [message] = response["result"]["messages"]
    assert message == {"role": "user", "content": {"type": "text", "text": "Review trees"}}


def test_badge_pause_blocks_calls_until_resume(pair_page, page, hub):
    pair_page(INTERACTIVE_TOOLS_SCRIPT, attributes="data-badge")
    client = hub.connect_client(name="<b>Robin</b>")
    request_id = client.start_call("slow")
    page.get_by_text("<b>Robin</b>: slow").wait_for()
    page.get_by_role("button", name="Pause").click()
    assert get_relay_error(client.wait_for_response(request_id))["error"] == "cancelled"
    assert page.evaluate("signal.aborted")
    page.reload()
    wait_for_state(page, "paired")
    assert get_relay_error(client.call("slow"))["error"] == "control-disabled"
    page.get_by_role("button", name="Resume").click()
    wait_until(lambda: get_relay_error(client.call("clearLayer"))["error"] == "confirm-required")
