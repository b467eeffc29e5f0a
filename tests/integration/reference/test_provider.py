"""The library's tools, called by an MCP client through a real hub."""

import pytest

from relay.protocol.hub.commands import GetCatalog, ReloadConfiguration, SetReadOnly
from relay.reference.bundles import operations
from relay.util.errors import UserError
from tests.support.peers import MODERN_VERSION, get_relay_error, get_result_text
from tests.support.reference import PUPPETS_DIRECTORY, write_files
from tests.support.waiting import wait_until

TOOL_NAMES = {"list_skills", "get_skill", "search_docs", "search_api"}


def is_declared(client, query):
    return client.call("search_api", {"query": query})["result"]["structuredContent"]["exists"]


@pytest.fixture(params=["2025-06-18", MODERN_VERSION])
def client(hub, request):
    """A client of each protocol era, connected to a hub in read-only mode."""
    operations.add_bundle("puppets", str(PUPPETS_DIRECTORY))
    hub.send_command(SetReadOnly(True))
    return hub.connect_client(protocol=request.param)


def test_tools_in_read_only_mode_return_results(client):
    assert client.list_tools().keys() >= TOOL_NAMES

    skills = client.call("list_skills")["result"]["structuredContent"]["skills"]
    assert [skill["name"] for skill in skills] == ["stage-a-scene", "tune-strings"]
    skill = {"name": "stage-a-scene"}
    assert get_result_text(client.call("get_skill", skill)).endswith("`file`): references/cues.md")
    assert "blackout" in get_result_text(
        client.call("get_skill", skill | {"file": "references/cues.md"})
    )
    assert "docs/guide.md:7" in get_result_text(client.call("search_docs", {"query": "footlights"}))
    queries = ["pp.init", "createPuppet", "Prop.fly"]
    assert [is_declared(client, query) for query in queries] == [True, False, None]


def test_tools_invalid_arguments_return_errors(client):
    assert get_relay_error(client.call("get_skill", {"name": "juggle"}))["error"] == "not-found"
    for arguments in ({}, {"query": 1}, {"query": "a", "limit": 0}):
        assert get_relay_error(client.call("search_api", arguments))["error"] == "bad-input"


def test_tools_track_bundle_changes(hub, tmp_path):
    client = hub.connect_client()
    assert not TOOL_NAMES & client.list_tools().keys()

    operations.add_bundle("a", write_files(tmp_path / "a", {"a.d.ts": "export const old: 1"}))
    client.wait_for_message("notifications/tools/list_changed")
    assert is_declared(client, "old")

    write_files(tmp_path / "a", {"a.d.ts": "export const updated: 1"})
    operations.refresh_bundle("a")
    wait_until(lambda: is_declared(client, "updated"))

    operations.add_bundle("puppets", str(PUPPETS_DIRECTORY))
    hub.send_command(ReloadConfiguration())
    assert "a, puppets" in client.list_tools()["search_api"]["description"]
    assert not any(tool.previous_definition for tool in hub.send_command(GetCatalog()).tools)

    (tmp_path / "a/a.d.ts").unlink()
    with pytest.raises(UserError):
        operations.refresh_bundle("a")
    hub.send_command(ReloadConfiguration())
    assert is_declared(client, "updated")

    operations.remove_bundle("a")
    operations.remove_bundle("puppets")
    wait_until(lambda: not TOOL_NAMES & client.list_tools().keys())

    operations.add_bundle("puppets", str(PUPPETS_DIRECTORY))
    hub.send_command(ReloadConfiguration())
    assert is_declared(client, "Puppet")


def test_missing_index_is_reported_without_affecting_other_bundles(hub):
    operations.add_bundle("broken", str(PUPPETS_DIRECTORY)).index_path.unlink()
    operations.add_bundle("puppets", str(PUPPETS_DIRECTORY))
    assert is_declared(hub.connect_client(), "Puppet")
    assert any("broken is missing" in error for error in hub.get_status().errors)
