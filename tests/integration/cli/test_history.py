"""`tabrelay history`, with history recorded by a real hub."""

import json
import subprocess
import sys

import psutil
import pytest

from relay.protocol.hub.commands import FlushHistory
from relay.storage.history import files
from tests.support.history import BlockingWriter, create_history_entry
from tests.support.hub_fixture import stop_hubs
from tests.support.peers import get_result_text, skip_response
from tests.support.waiting import wait_until


def export_calls(hub, *arguments):
    return [
        json.loads(line)
        for line in hub.run_cli("history", "--json", *arguments).stdout.splitlines()
    ]


@pytest.fixture
def stopped_hub(hub):
    """A stopped hub whose history has one successful and one failed call."""
    hub.configure("[history]\nstore_secrets = true")
    client = hub.connect_client()
    hub.connect_tab(
        ["getScene", "logIn"], handlers={"logIn": lambda _: {"content": [], "isError": True}}
    )
    client.call("getScene", {"label": "\x9b2J\u202e"})
    client.call("logIn", {"password": "hunter2"})
    client.close()
    stop_hubs(hub.home)
    return hub


def test_history_without_hub_lists_calls_escaped_and_masked(stopped_hub):
    first, second = stopped_hub.run_cli("history").stdout.splitlines()
    assert first.split()[2:5] == ["test", "getScene", "ok"]
    assert first.endswith('{"label":"\\x9b2J\\u202e"}')
    assert second.endswith('{"password":"[masked]"}')


def test_history_without_hub_filters_and_exports_calls(stopped_hub):
    (failed_call,) = export_calls(stopped_hub, "-status:ok")
    assert (failed_call["arguments"], failed_call["result"]["isError"]) == (
        {"password": "[masked]"},
        True,
    )
    assert export_calls(stopped_hub, "--no-mask", "-n", "1")[0]["arguments"] == {
        "password": "hunter2"
    }
    assert stopped_hub.run_cli("history", "tool:none").stderr == "No match among 2 calls.\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-status:ok"],
        ["!status:ok"],
        ["-n", "5", "client:test", "-tool:getScene,undo"],
        ["-tool:getScene", "--no-mask"],
        ["--", "-getScene"],
    ],
    ids=" ".join,
)
def test_negated_term_is_parsed_as_filter(stopped_hub, arguments):
    assert [call["tool"] for call in export_calls(stopped_hub, *arguments)] == ["logIn"]


def test_clear_without_hub_rejects_filter_and_deletes_all_calls(stopped_hub):
    assert stopped_hub.run_cli("history", "--clear", "tool:logIn").returncode == 2
    assert stopped_hub.run_cli("history", "--clear").returncode == 0
    assert stopped_hub.run_cli("history").stderr == "No calls yet.\n"


def test_default_limit_applies_to_list_but_not_export(hub):
    with BlockingWriter(hub.port) as writer:
        writer.write_entries(*map(create_history_entry, range(1, 2102)))
    process = hub.run_cli("history")
    assert len(process.stdout.splitlines()) == 50
    assert "newest 50 of 2,101" in process.stderr
    assert [call["id"] for call in export_calls(hub)] == list(range(1, 2102))


def test_follow_continues_after_hub_is_killed(hub):
    client = hub.connect_client()
    tab = hub.connect_tab(["getScene", "slow"], handlers={"slow": skip_response})
    client.call("getScene")
    command = hub.create_command("history", "-f", "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:

        def read_next_call():
            call = json.loads(follower.stdout.readline())
            return call["tool"], call["state"]

        try:
            assert read_next_call() == ("getScene", "ok")
            client.start_call("slow")
            wait_until(lambda: len(tab.calls) == 2)
            hub.send_command(FlushHistory())
            hub.kill_hub()
            assert read_next_call() == ("slow", "unknown")
            hub.run_cli("call", "relay_status")
            assert read_next_call() == ("relay_status", "ok")
        finally:
            follower.kill()


def test_history_with_running_hub_is_cleared_and_stays_empty_when_disabled(hub):
    client = hub.connect_client()
    client.get_status()
    assert hub.run_cli("history", "--clear").stdout == "History is cleared.\n"
    hub.configure("[history]\nenabled = false")
    client.get_status()
    assert hub.run_cli("history").stderr == "History is disabled in config.toml.\n"


def test_clear_with_running_hub_reports_failure(hub):
    hub.get_status()
    results_directory = files.get_results_directory(hub.port)
    results_directory.parent.mkdir(parents=True, exist_ok=True)
    results_directory.write_text("a file, which cannot be deleted as a directory")
    process = hub.run_cli("history", "--clear")
    assert (process.returncode, process.stdout) == (1, "")
    assert "Cannot clear history" in process.stderr


def test_corrupt_database_does_not_block_calls(hub):
    files.get_history_directory(hub.port).mkdir(parents=True)
    files.get_database_path(hub.port).write_bytes(b"not a database" * 100)
    assert "Cannot read history" in hub.run_cli("history").stderr
    hub.connect_client().get_status()
    assert [call["tool"] for call in export_calls(hub)] == ["relay_status"]
    assert any("history-damaged-" in error for error in hub.get_status().errors)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits another process's files")
def test_full_disk_does_not_block_calls(hub):
    client = hub.connect_client()
    hub.connect_tab(["save"])
    hub_process = psutil.Process(hub.get_status().pid)
    original_limits = hub_process.rlimit(psutil.RLIMIT_FSIZE)
    hub_process.rlimit(psutil.RLIMIT_FSIZE, (0, original_limits[1]))
    assert get_result_text(client.call("save", {"n": 1})) == "save"
    wait_until(lambda: any("were not recorded" in error for error in hub.get_status().errors))
    hub_process.rlimit(psutil.RLIMIT_FSIZE, original_limits)
    assert get_result_text(client.call("save", {"n": 2})) == "save"
    assert export_calls(hub)[-1]["arguments"] == {"n": 2}
    assert not any("History" in error for error in hub.get_status().errors)
