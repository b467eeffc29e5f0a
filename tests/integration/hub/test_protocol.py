"""MCP features other than tool calls, for legacy and modern clients, over stdio and HTTP."""

import json
from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.conformance.fixtures import (
    NAME_ELICITATION,
    ROOTS_REQUEST,
    create_input_required_result,
    create_prompt_result,
    create_sampling_request,
    create_text_block,
)
from tests.support.gateway import GatewayFixture
from tests.support.peers import (
    META_PREFIX,
    MODERN_VERSION,
    create_text_result,
    create_tool,
    get_relay_error,
    get_result_text,
    skip_response,
)
from tests.support.waiting import wait_until

LEGACY_VERSION = "2025-11-25"
ALL_CAPABILITIES = {"elicitation": {}, "sampling": {}, "roots": {}}
SCENE_URI = "app://scene"


def create_accept_result(name):
    return {"action": "accept", "content": {"name": name}}


@pytest.fixture(params=["stdio", "http"])
def connect_client(request, hub):
    """A client factory. HTTP clients share a token and a name, so neither identifies one."""
    with ExitStack() as stack:
        gateway = cache(lambda: stack.enter_context(closing(GatewayFixture(hub))))

        def connect_client(protocol, capabilities=None):
            if request.param == "stdio":
                return hub.connect_client(protocol=protocol, capabilities=capabilities)
            client = gateway().connect_client(protocol=protocol, capabilities=capabilities)
            if protocol != MODERN_VERSION:
                client.open_stream()
            return client

        hub.get_status()
        yield connect_client


def connect_library_tab(hub):
    """Connect a tab with two pages of resources, a template and a prompt."""

    def list_resources(request):
        if request["params"].get("cursor"):
            return {"resources": [{"uri": "app://notes", "name": "notes"}]}
        return {"resources": [{"uri": SCENE_URI, "name": "scene", "x-more": 1}], "nextCursor": "2"}

    template = {"uriTemplate": "app://items/{id}", "name": "item"}
    prompt = {"name": "review", "arguments": [{"name": "part"}]}
    handlers = {
        "resources/list": list_resources,
        "resources/templates/list": lambda request: {"resourceTemplates": [template]},
        "resources/read": lambda request: {
            "contents": [{"uri": request["params"]["uri"], "text": "read"}]
        },
        "resources/subscribe": lambda request: {},
        "resources/unsubscribe": lambda request: {},
        "prompts/list": lambda request: {"prompts": [prompt]},
        "prompts/get": lambda request: create_prompt_result(
            create_text_block(request["params"]["arguments"]["part"])
        ),
        "completion/complete": lambda request: {
            "completion": {"values": [json.dumps(request["params"]["ref"])]}
        },
    }
    tab = hub.connect_tab(["inspect"], id="library", handlers=handlers)
    client = hub.connect_client()
    wait_until(lambda: client.request("resources/list")["result"]["resources"], "the second page")
    return tab


def add_call_reference(request, params):
    return {**params, "_meta": {"tabrelay/call": request["id"]}}


@pytest.fixture(params=[LEGACY_VERSION, MODERN_VERSION])
def library_client(request, hub, connect_client):
    connect_library_tab(hub)
    return connect_client(request.param)


def test_resource_list_merges_pages_and_keeps_unknown_fields(library_client):
    result = library_client.request("resources/list")["result"]
    assert {"uri": SCENE_URI, "name": "scene", "x-more": 1} in result["resources"]
    assert {resource["uri"] for resource in result["resources"]} == {SCENE_URI, "app://notes"}
    assert (result.get("ttlMs"), result.get("cacheScope")) == (
        (0, "private") if library_client.protocol == MODERN_VERSION else (None, None)
    )


def test_resource_template_is_readable(library_client):
    result = library_client.request("resources/read", {"uri": "app://items/7"})["result"]
    assert result["contents"] == [{"uri": "app://items/7", "text": "read"}]


def test_prompt_request_is_forwarded_only_for_listed_name(library_client):
    request = library_client.request
    assert request("prompts/list")["result"]["prompts"][0]["name"] == "review"
    response = request("prompts/get", {"name": "review", "arguments": {"part": "roof"}})
    assert response["result"]["messages"][0]["content"]["text"] == "roof"
    assert request("prompts/get", {"name": "other"})["error"]["code"] == -32602


def test_completion_is_forwarded_for_prompt_and_template(library_client):
    request = library_client.request
    [template] = request("resources/templates/list")["result"]["resourceTemplates"]
    for reference in (
        {"type": "ref/prompt", "name": "review"},
        {"type": "ref/resource", "uri": template["uriTemplate"]},
    ):
        params = {"ref": reference, "argument": {"name": "part", "value": "r"}}
        [value] = request("completion/complete", params)["result"]["completion"]["values"]
        assert json.loads(value) == reference


def test_missing_resource_error_code_depends_on_era(hub):
    for protocol, code in ((LEGACY_VERSION, -32002), (MODERN_VERSION, -32602)):
        error = hub.connect_client(protocol=protocol).request("resources/read", {"uri": SCENE_URI})[
            "error"
        ]
        assert (error["code"], error["data"]) == (code, {"uri": SCENE_URI})


def test_resource_updates_reach_only_subscribers_across_hub_restart(hub, connect_client):
    tab = connect_library_tab(hub)
    legacy_client, modern_client, other_client = (
        connect_client(LEGACY_VERSION),
        connect_client(MODERN_VERSION),
        connect_client(MODERN_VERSION),
    )
    assert legacy_client.request("resources/subscribe", {"uri": SCENE_URI})["result"] == {}
    request_id = modern_client.start_request(
        "subscriptions/listen", {"notifications": {"resourceSubscriptions": [SCENE_URI]}}
    )
    other_client.start_request(
        "subscriptions/listen", {"notifications": {"promptsListChanged": True}}
    )
    for client in (modern_client, other_client):
        client.wait_for_message("notifications/subscriptions/acknowledged")

    def assert_update_is_forwarded(tab):
        assert tab.wait_for_message("resources/subscribe")["params"]["uri"] == SCENE_URI
        assert legacy_client.request("ping") and modern_client.request(
            "tools/list"
        )  # both have reconnected
        tab.send({"method": "notifications/resources/updated", "params": {"uri": SCENE_URI}})
        assert legacy_client.wait_for_message("notifications/resources/updated")["params"] == {
            "uri": SCENE_URI
        }
        tagged_params = {"uri": SCENE_URI, "_meta": {META_PREFIX + "subscriptionId": request_id}}
        assert (
            modern_client.wait_for_message("notifications/resources/updated")["params"]
            == tagged_params
        )

    assert_update_is_forwarded(tab)
    hub.kill_hub()
    hub.get_status()
    assert_update_is_forwarded(tab := connect_library_tab(hub))
    assert other_client.request("tools/list") and not other_client.list_received(
        "notifications/resources/updated"
    )
    assert len(modern_client.list_received("notifications/subscriptions/acknowledged")) == 1

    legacy_client.request("resources/unsubscribe", {"uri": SCENE_URI})
    modern_client.close()
    assert tab.wait_for_message("resources/unsubscribe")["params"]["uri"] == SCENE_URI


def test_session_state_over_size_limit_is_rejected(hub):
    client, uris = (
        hub.connect_client(protocol=MODERN_VERSION),
        [f"app://{index}/{'x' * 4000}" for index in range(200)],
    )
    listen_params = {"notifications": {"resourceSubscriptions": uris}}
    client.start_request("subscriptions/listen", listen_params)
    client.wait_for_message("notifications/subscriptions/acknowledged")
    assert "1 MiB" in client.request("subscriptions/listen", listen_params)["error"]["message"]
    initialize_params = {"capabilities": {"experimental": {"x": "x" * (1 << 20)}}}
    assert (
        "1 MiB"
        in hub.connect_client(protocol=None).request("initialize", initialize_params)["error"][
            "message"
        ]
    )
    hub.kill_hub()
    assert "relay_status" in client.list_tools()


def test_logs_and_progress_reach_only_caller_at_its_log_level(hub, connect_client):
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    legacy_client, modern_client, quiet_client = (
        connect_client(LEGACY_VERSION),
        connect_client(MODERN_VERSION),
        connect_client(MODERN_VERSION),
    )
    legacy_client.request("logging/setLevel", {"level": "error"})
    meta_by_client = {
        legacy_client: {},
        modern_client: {META_PREFIX + "logLevel": "info"},
        quiet_client: {},
    }
    request_ids = {
        client: client.start_call("work", {"n": index}, _meta={"progressToken": "same", **meta})
        for index, (client, meta) in enumerate(meta_by_client.items())
    }
    for request in [tab.wait_for_message("tools/call") for _ in request_ids]:
        index = request["params"]["arguments"]["n"]
        for level in ("debug", "info", "error"):
            params = add_call_reference(request, {"level": level, "data": index})
            tab.send({"method": "notifications/message", "params": params})
        params = {"progressToken": request["id"], "progress": index}
        tab.send({"method": "notifications/progress", "params": params})
        tab.send_result(request, create_text_result(str(index)))

    for index, (client, levels) in enumerate(
        zip(request_ids, (["error"], ["info", "error"], []), strict=True)
    ):
        assert get_result_text(client.wait_for_response(request_ids[client])) == str(index)
        logs = [message["params"] for message in client.list_received("notifications/message")]
        assert logs == [{"level": level, "data": index} for level in levels]
        [progress] = client.list_received("notifications/progress")
        assert progress["params"] == {"progressToken": "same", "progress": index}


def test_list_over_message_limit_is_paginated(hub):
    hub.configure("[clients.default]\nmessage_bytes = 16000\n")
    hub.get_status()
    hub.connect_tab([create_tool(f"tool{index:03}", description="d" * 400) for index in range(100)])
    client, names, params = hub.connect_client(), [], {}
    while params.get("cursor", "first"):
        page = client.request("tools/list", params)["result"]
        assert len(json.dumps(page, separators=(",", ":"))) < 16000
        names += [tool["name"] for tool in page["tools"] if tool["name"].startswith("tool")]
        params = {"cursor": page.get("nextCursor")}
    assert names == [f"tool{index:03}" for index in range(100)]
    for cursor in ("99", "x", 1, ["0"]):
        assert client.request("tools/list", {"cursor": cursor})["error"]["code"] == -32602


def test_structured_content_is_kept_when_era_allows_it(hub):
    hub.get_status()
    results = {"object": {"n": 1}, "array": [1, 2]}
    hub.connect_tab(
        [create_tool(kind, outputSchema={"type": kind}) for kind in results],
        handlers={
            kind: lambda request, value=value: {
                **create_text_result("text"),
                "structuredContent": value,
            }
            for kind, value in results.items()
        },
    )
    legacy_client, modern_client = hub.connect_client(), hub.connect_client(protocol=MODERN_VERSION)
    for client, kind in (
        (legacy_client, "object"),
        (modern_client, "object"),
        (modern_client, "array"),
    ):
        assert client.list_tools()[kind]["outputSchema"] == {"type": kind}
        assert client.call(kind)["result"]["structuredContent"] == results[kind]
    assert "outputSchema" not in legacy_client.list_tools()["array"]
    assert isinstance(legacy_client.call("array")["result"].get("structuredContent", {}), dict)


# Input requests


def send_input_request(tab, request, era, input_request):
    """Request input in the form that a source of `era` uses."""
    if era == MODERN_VERSION:
        tab.send_result(
            request, create_input_required_result({"q": input_request}, f"state-{request['id']}")
        )
    else:
        tab.send(
            {
                **input_request,
                "id": request["id"],
                "params": add_call_reference(request, input_request["params"]),
            }
        )


def wait_for_input_response(tab, request, era):
    """Return the request that now needs a result, and the client's input response."""
    if era != MODERN_VERSION:
        return request, tab.wait_for_response(request["id"])["result"]
    state = f"state-{request['id']}"
    retry = tab.wait_for_message(
        lambda message: message.get("params", {}).get("requestState") == state
    )
    assert retry["params"]["arguments"] == request["params"]["arguments"]
    return retry, retry["params"]["inputResponses"]["q"]


def provide_input(client, request_id, call, input_response):
    """Send `input_response` in the client's era. Return the input request and the call's new id."""
    if client.protocol != MODERN_VERSION:
        input_request = client.wait_for_message(
            lambda message: "id" in message and "method" in message
        )
        client.send({"id": input_request["id"], "result": input_response})
        return {"method": input_request["method"], "params": input_request["params"]}, request_id
    result = client.wait_for_response(request_id)["result"]
    while call[0] == "relay_result" and "inputRequests" not in result:
        result = client.call(*call)["result"]
    [(key, input_request)] = result["inputRequests"].items()
    retry_params = {"inputResponses": {key: input_response}, "requestState": result["requestState"]}
    return input_request, client.start_call(*call, **retry_params)


def test_input_request_reaches_calling_client_for_each_pair_of_eras(hub, connect_client):
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    clients = [
        connect_client(era, ALL_CAPABILITIES)
        for era in (LEGACY_VERSION, LEGACY_VERSION, MODERN_VERSION, MODERN_VERSION)
    ]
    for source_era in (LEGACY_VERSION, MODERN_VERSION):
        for template in (NAME_ELICITATION, create_sampling_request("Hi"), ROOTS_REQUEST):
            input_requests = [
                {**template, "params": {**template["params"], "n": index}} for index in range(4)
            ]
            request_ids = [
                client.start_call("work", {"n": index}) for index, client in enumerate(clients)
            ]
            requests = [tab.wait_for_message("tools/call") for _ in clients]
            for request in requests:
                send_input_request(
                    tab, request, source_era, input_requests[request["params"]["arguments"]["n"]]
                )
            for index, client in enumerate(clients):
                received_request, request_ids[index] = provide_input(
                    client, request_ids[index], ("work", {"n": index}), create_accept_result(index)
                )
                assert received_request == input_requests[index]
            for request in requests:
                final_request, input_response = wait_for_input_response(tab, request, source_era)
                tab.send_result(
                    final_request, create_text_result(str(input_response["content"]["name"]))
                )
            assert [
                get_result_text(client.wait_for_response(request_id))
                for client, request_id in zip(clients, request_ids, strict=True)
            ] == [*"0123"]


@pytest.mark.parametrize("protocol", [LEGACY_VERSION, MODERN_VERSION])
def test_input_request_requires_declared_capability(hub, protocol):
    url_elicitation = {
        "method": "elicitation/create",
        "params": {"mode": "url", "url": "https://a.test"},
    }
    sampling_with_tools = {"method": "sampling/createMessage", "params": {"tools": []}}
    hub.get_status()
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    for capabilities, input_request, required_capabilities in (
        ({}, ROOTS_REQUEST, {"roots": {}}),
        (ALL_CAPABILITIES, url_elicitation, {"elicitation": {"url": {}}}),
        ({"elicitation": {"url": {}}}, NAME_ELICITATION, {"elicitation": {"form": {}}}),
        (ALL_CAPABILITIES, sampling_with_tools, {"sampling": {"tools": {}}}),
    ):
        client = hub.connect_client(protocol=protocol, capabilities=capabilities)
        request_id = client.start_call("work")
        send_input_request(
            tab, request := tab.wait_for_message("tools/call"), LEGACY_VERSION, input_request
        )
        assert tab.wait_for_response(request["id"])["error"]["data"] == {
            "requiredCapabilities": required_capabilities
        }
        send_input_request(tab, request, MODERN_VERSION, input_request)
        assert client.wait_for_response(request_id)["error"]["data"] == {
            "requiredCapabilities": required_capabilities
        }

    client = hub.connect_client(protocol=protocol, capabilities={"elicitation": {"url": {}}})
    request_id = client.start_call("work")
    send_input_request(tab, tab.wait_for_message("tools/call"), MODERN_VERSION, url_elicitation)
    received_request, _ = provide_input(client, request_id, ("work",), {"action": "accept"})
    assert ("elicitationId" in received_request["params"]) == (protocol == LEGACY_VERSION)


def test_suspended_call_resumes_once_and_only_with_matching_response(hub):
    client = hub.connect_client(protocol=MODERN_VERSION, capabilities=ALL_CAPABILITIES)
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    request_id = client.start_call("work")
    send_input_request(
        tab, request := tab.wait_for_message("tools/call"), LEGACY_VERSION, NAME_ELICITATION
    )
    result = client.wait_for_response(request_id)["result"]
    state, [key] = result["requestState"], result["inputRequests"]
    valid_params = {"requestState": state, "inputResponses": {key: create_accept_result("Ada")}}

    for responses in (None, {"other": create_accept_result("Eve")}, {key: 5}):
        retry = client.call("work", requestState=state, inputResponses=responses)["result"]
        assert retry["inputRequests"] == result["inputRequests"]
    other_clients = [
        hub.connect_client(*flag, protocol=MODERN_VERSION)
        for flag in (["--room=b"], ["--read-only"])
    ]
    for response in (
        client.call("work", **valid_params | {"requestState": state + "0"}),
        client.request("prompts/get", {"name": "work", **valid_params}),
        *(other_client.call("work", **valid_params) for other_client in other_clients),
    ):
        assert response["error"]["code"] == -32602

    request_id = client.start_call("work", **valid_params)
    assert tab.wait_for_response(request["id"])["result"] == create_accept_result("Ada")
    tab.send_result(request, create_text_result("done"))
    assert get_result_text(client.wait_for_response(request_id)) == "done"
    assert client.call("work", **valid_params)["error"]["code"] == -32602
    assert len(tab.calls) == 1


def test_input_request_of_detached_call_reaches_waiting_client(hub, connect_client):
    hub.configure("[calls]\ndetach_after = 0.3\n")
    tab = hub.connect_tab(["work"], id="one", handlers={"work": skip_response})
    for protocol in (LEGACY_VERSION, MODERN_VERSION):
        client = connect_client(protocol, ALL_CAPABILITIES)
        for source_era in (LEGACY_VERSION, MODERN_VERSION):
            wait_call = "relay_result", {"call": get_relay_error(client.call("work"))["call"]}
            send_input_request(
                tab, request := tab.wait_for_message("tools/call"), source_era, NAME_ELICITATION
            )
            received_request, request_id = provide_input(
                client, client.start_call(*wait_call), wait_call, create_accept_result("Ada")
            )
            final_request, input_response = wait_for_input_response(tab, request, source_era)
            assert (received_request, input_response) == (
                NAME_ELICITATION,
                create_accept_result("Ada"),
            )
            tab.send_result(final_request, create_text_result("done"))
            response = client.wait_for_response(request_id)
            while "still-running" in get_result_text(response):
                response = client.call(*wait_call)
            assert get_result_text(response) == "done"
