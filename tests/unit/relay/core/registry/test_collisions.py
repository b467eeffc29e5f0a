"""Links resolve at the source that returned them, and colliding names and URIs stay usable."""

import json

import pytest

from tests.support.core_harness import CoreHarness
from tests.support.peers import create_text_result, create_tool, get_result_text


def add_server(core, name, result=None, uris=(), templates=(), tools=None):
    """Its tool `name` returns `result`, and a resource's text is `name` and the URI."""
    lists = {
        "resources": [{"uri": uri} for uri in uris],
        "resourceTemplates": [{"uriTemplate": template} for template in templates],
    }
    handlers = {
        "tools/call": lambda params: {"result": result or create_text_result(name)},
        "resources/list": lambda params: {"result": lists},
        "resources/templates/list": lambda params: {"result": lists},
        "resources/read": lambda params: {
            "result": {"contents": [{**params, "text": f"{name} {params['uri']}"}]}
        },
    }
    return core.connect_tab(tools or [name], handlers, ("tools", *lists), app=name, kind="server")


def read_resource(client, uri):
    return client.request("resources/read", {"uri": uri})["result"]["contents"][0]["text"]


def create_link(uri):
    return {"content": [{"type": "resource_link", "uri": uri, "name": "link"}]}


@pytest.mark.parametrize(
    "result",
    [
        create_link("ui://b/1"),
        {"content": [{"type": "resource", "resource": {"uri": "ui://b/1", "text": ""}}]},
        {"content": [], "_meta": {"ui": {"resourceUri": "ui://b/1"}}},
        create_text_result("Open ui://b/1 to see it"),
    ],
)
def test_unlisted_link_resolves_at_source_that_returned_it(result):
    core = CoreHarness()
    add_server(core, "a", uris=["a:1"], templates=["ui://{path}"])
    add_server(core, "b", result)
    client = core.connect_client()
    assert client.call("b")["result"] == result
    assert read_resource(client, "ui://b/1") == "b ui://b/1"


def test_uri_in_tool_definition_resolves_at_its_source():
    core = CoreHarness()
    add_server(core, "a", uris=["a:1"])
    add_server(core, "b", tools=[create_tool("chart", _meta={"ui": {"resourceUri": "ui://chart"}})])
    assert read_resource(core.connect_client(), "ui://chart") == "b ui://chart"


@pytest.mark.parametrize("listed_uris", [["file:///x"], []])
def test_link_to_uri_of_another_source_gets_alias(listed_uris):
    core = CoreHarness()
    add_server(core, "a", create_link("file:///x"), listed_uris)
    add_server(core, "b", create_link("file:///x"))
    client = core.connect_client()
    uris = [client.call(name)["result"]["content"][0]["uri"] for name in "ab"]
    assert uris == ["file:///x", "tabrelay://b/file:///x"]
    assert [read_resource(client, uri) for uri in uris] == ["a file:///x", "b file:///x"]


def test_colliding_resources_and_templates_are_all_listed_and_readable():
    core = CoreHarness()
    for name in "ab":
        add_server(core, name, None, ["doc:1"], ["doc:{id}"])
    client = core.connect_client()
    uris = [entry["uri"] for entry in client.request("resources/list")["result"]["resources"]]
    assert [read_resource(client, uri) for uri in uris] == ["a doc:1", "b doc:1"]
    templates = client.request("resources/templates/list")["result"]["resourceTemplates"]
    expanded_uris = [entry["uriTemplate"].format(id=7) for entry in templates]
    assert [read_resource(client, uri) for uri in expanded_uris] == ["a doc:7", "b doc:7"]


def test_subscription_to_aliased_uri_reaches_only_its_source():
    core = CoreHarness()
    servers = [add_server(core, name, None, ["doc:1"], ["doc:{id}"]) for name in "ab"]
    client = core.connect_client()
    uris = [entry["uri"] for entry in client.request("resources/list")["result"]["resources"]]
    client.request("resources/subscribe", {"uri": uris[1]})
    assert servers[1].requests[-1]["params"] == {"uri": "doc:1"}
    for server in servers:
        server.handle_notification("notifications/resources/updated", {"uri": "doc:1"})
    updates = client.list_received("notifications/resources/updated")
    assert [update["params"]["uri"] for update in updates] == [uris[1]]


def test_tool_name_collision_is_reported_until_user_chooses():
    core = CoreHarness()
    for name in "ab":
        add_server(core, name, tools=["search_api"])
    client = core.connect_client()
    [collision] = json.loads(get_result_text(client.call("relay_status")))["collisions"]
    assert "search_api as b_search_api" in collision

    core.configure("[sources.b]\nprefer = true")
    assert {name: get_result_text(client.call(name)) for name in client.list_tools()} == {
        "search_api": "b",
        "a_search_api": "a",
    }
    assert "collisions" not in get_result_text(client.call("relay_status"))
