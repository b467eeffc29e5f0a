"""Splat Studio's profile, on a fake server that has its name and some of its tools."""

import json

from relay.protocol.hub.commands import SetConsent
from tests.support.peers import create_tool, get_relay_error
from tests.support.servers import add_server

# The profile must override these annotations.
TOOLS = [
    *(create_tool(name, "read") for name in ["inspect", "get_editor_state"]),
    *(
        create_tool(name)
        for name in ["workspace", "projects", "jobs", "camera", "measure", "convert"]
    ),
    create_tool("files", "destructive"),
]
READS = [
    ("projects", {"action": "list"}),
    ("files", {"action": "list"}),
    ("jobs", {"action": "wait"}),
    ("workspace", {"action": "get"}),
    ("inspect", {"target": "stats"}),
    ("measure", {"action": "measure"}),
    ("camera", {"action": "set"}),
]
WRITES = [
    ("projects", {"action": "create"}),
    ("files", {"action": "delete"}),
    ("jobs", {"action": "cancel"}),
    ("jobs", {}),
    ("workspace", {"action": "set"}),
    ("inspect", {"target": "generator_params"}),
    ("measure", {"action": "measure", "points": [[0, 0, 0]]}),
    ("convert", {}),
]


def add_splat_server(hub, directory):
    (directory / "tools.json").write_text(json.dumps({"tools": TOOLS}))
    add_server(hub, "splats", "name=splat-studio", f"tools={directory / 'tools.json'}")


def get_call_outcome(client, name, arguments=None):
    response = client.call(name, arguments)
    return get_relay_error(response)["error"] if response["result"].get("isError") else "ran"


def test_effect_depends_on_action_argument(hub, tmp_path):
    add_splat_server(hub, tmp_path)
    hub.send_command(SetConsent("server-splats", True, "editor"))
    client = hub.connect_client("--read-only")
    assert [get_call_outcome(client, *call) for call in READS] == ["ran"] * len(READS)
    assert [get_call_outcome(client, *call) for call in WRITES] == ["read-only"] * len(WRITES)
    assert (
        get_call_outcome(hub.connect_client(), "files", {"action": "delete"}) == "confirm-required"
    )


def test_editor_group_is_off_at_start_and_after_workspace_change(hub, tmp_path):
    add_splat_server(hub, tmp_path)
    client = hub.connect_client()
    assert get_call_outcome(client, "get_editor_state") == "control-disabled"
    assert get_call_outcome(client, "projects", {"action": "list"}) == "ran"
    hub.send_command(SetConsent("server-splats", True, "editor"))
    assert get_call_outcome(client, "workspace", {"action": "get"}) == "ran"
    assert get_call_outcome(client, "get_editor_state") == "ran"
    assert get_call_outcome(client, "workspace", {"action": "set", "path": "/"}) == "ran"
    assert get_call_outcome(client, "get_editor_state") == "control-disabled"
