"""A state file that is corrupt, unreadable or unwritable never grants more permissions."""

import json

import pytest
from websockets.exceptions import InvalidStatus

from relay.protocol.hub.commands import MoveTab, RevokeOrigin
from tests.support.hub_fixture import stop_hubs
from tests.support.peers import STREET_ORIGIN, create_tool, get_relay_error, get_result_text
from tests.support.waiting import wait_until


def replace_with_directory(path):
    path.unlink(missing_ok=True)
    path.mkdir()


def replace_with_dangling_link(path):
    path.unlink()
    path.symlink_to(path.with_name("unmounted") / "file")


CORRUPTIONS = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:20]),
    "empty": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(100)),
    "empty object": lambda path: path.write_text("{}"),
    "altered key": lambda path: path.write_text(
        path.read_text().replace('"off"', '"ogf"').replace('"accepted"', '"acbepted"')
    ),
    "newer version": lambda path: path.write_text('{"version": 99}'),
    "directory": replace_with_directory,
    "dangling link": replace_with_dangling_link,
}


def get_state_path(hub, name):
    return hub.home / "ports" / str(hub.port) / name


def restart_hub(hub, while_stopped=lambda: None):
    stop_hubs(hub.home)
    while_stopped()
    return hub.get_status()


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_switches_disable_all_sources_across_restarts(hub, corruption):
    hub.run_cli("consent", STREET_ORIGIN, "off")
    restart_hub(hub, lambda: CORRUPTIONS[corruption](get_state_path(hub, "switches.json")))
    status = restart_hub(hub)
    assert status.read_only and "switches.json" in status.errors[0]
    hub.connect_tab(["getScene", "undo"])
    assert get_relay_error(hub.connect_client().call("getScene"))["error"] == "control-disabled"
    hub.run_cli("read-only", "off")
    hub.run_cli("consent", "*", "on")
    assert get_result_text(hub.connect_client().call("undo")) == "undo"


def test_read_only_command_without_hub_keeps_damaged_switches_strict(hub):
    hub.run_cli("consent", STREET_ORIGIN, "off")
    stop_hubs(hub.home)
    CORRUPTIONS["truncated"](get_state_path(hub, "switches.json"))
    assert hub.run_cli("read-only", "off").returncode == 0
    hub.connect_tab(["undo"])
    assert get_relay_error(hub.connect_client().call("undo"))["error"] == "control-disabled"
    hub.run_cli("consent", "*", "on")
    assert restart_hub(hub).errors == []


def test_unreadable_switches_are_read_again_and_never_overwritten(hub):
    hub.run_cli("consent", "https://other.test", "off")
    path = get_state_path(hub, "switches.json")
    original_text = path.read_text()
    restart_hub(hub, lambda: CORRUPTIONS["newer version"](path))
    assert hub.run_cli("read-only", "on").returncode == 1
    assert json.loads(path.read_text()) == {"version": 99}
    path.write_text(original_text)
    wait_until(lambda: not hub.get_status().errors)
    stored_switches = json.loads(path.read_text())
    assert (stored_switches["read_only"], stored_switches["off"]) == (
        True,
        {"https://other.test": [""]},
    )


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_catalog_distrusts_annotations_until_accepted(hub, corruption):
    hub.connect_tab([create_tool("wipe", "destructive")]).close()
    restart_hub(hub, lambda: CORRUPTIONS[corruption](get_state_path(hub, "catalog.json")))
    assert "catalog.json" in restart_hub(hub).errors[0]
    hub.connect_tab([create_tool("wipe", "read")])
    assert get_relay_error(hub.connect_client("--read-only").call("wipe"))["error"] == "read-only"
    assert get_relay_error(hub.connect_client().call("wipe"))["error"] == "confirm-required"
    assert hub.run_cli("accept", "--all").returncode == 0
    assert get_result_text(hub.connect_client("--read-only").call("wipe")) == "wipe"


def test_moved_tab_stays_in_its_room_when_catalog_is_lost(hub):
    hub.send_command(MoveTab(hub.connect_tab(["getScene"]).source, "private"))
    restart_hub(hub, lambda: CORRUPTIONS["truncated"](get_state_path(hub, "catalog.json")))
    hub.connect_tab(["getScene"])
    assert [source.room for source in hub.list_sources("ready")] == ["private"]


@pytest.mark.parametrize("name", ["switches.json", "catalog.json"])
def test_failed_save_is_shown_and_retried(hub, name):
    hub.get_status()
    replace_with_directory(path := get_state_path(hub, name))
    assert hub.run_cli("read-only", "on").returncode == (name == "switches.json")
    hub.connect_tab(["edit"])
    assert "keeps trying" in wait_until(lambda: hub.get_status().errors)[0]
    path.rmdir()
    wait_until(lambda: not hub.get_status().errors)
    hub.kill_hub()
    assert (hub.get_status().read_only, hub.get_status().tools) == (True, 1)


@pytest.mark.parametrize("corruption", ["zeroed", "directory", "dangling link"])
def test_unreadable_config_denies_calls_and_records_nothing(hub, corruption):
    hub.configure("[history]\nenabled = false")
    CORRUPTIONS[corruption](hub.home / "config.toml")
    hub.connect_tab(["getScene"])
    assert "config.toml" in get_relay_error(hub.connect_client().call("getScene"))["message"]
    assert hub.run_cli("history", "--json").stdout == ""


@pytest.mark.parametrize("corruption", ["empty object", "dangling link"])
def test_unreadable_trust_file_keeps_origin_revoked(hub, corruption):
    hub.send_command(RevokeOrigin(STREET_ORIGIN))
    assert restart_hub(hub, lambda: CORRUPTIONS[corruption](hub.home / "trust.json")).errors
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab()


def test_hub_restart_keeps_client_origin_revoked(hub):
    client = hub.connect_client("--origin", "https://app.test")
    hub.send_command(RevokeOrigin("https://app.test"))
    hub.kill_hub()
    assert client.request("ping")["result"] == {}
    with pytest.raises(InvalidStatus, match="403"):
        hub.connect_tab(origin="https://app.test")


def test_consent_off_while_switches_are_unreadable_is_kept(hub):
    hub.get_status()
    path = get_state_path(hub, "switches.json")
    restart_hub(hub, lambda: CORRUPTIONS["newer version"](path))
    hub.run_cli("consent", "*", "off")
    path.unlink()
    wait_until(lambda: not hub.get_status().errors)
    assert json.loads(path.read_text())["off"] == {"*": [""]}
