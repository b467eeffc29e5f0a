"""`Router`, called directly."""

import pytest

from relay.core.routing.router import Route
from relay.protocol.constants import RESOURCE_NOT_FOUND
from relay.protocol.jsonrpc import INVALID_PARAMS, RpcError
from relay.protocol.relay_errors import RelayError
from tests.support.core_harness import CoreHarness, ScriptedTab

ORIGIN = "https://a.test"


def resolve_route(core, name, **fields):
    return core.relay.router.resolve_route(core.connect_client().create_call(name, **fields))


def get_route_error(core, name, **fields):
    with pytest.raises((RelayError, RpcError)) as exception_info:
        resolve_route(core, name, **fields)
    return exception_info.value


@pytest.mark.parametrize("name", ["draw_line", "draw.line"])
def test_resolve_route_accepts_published_and_original_name(name):
    core = CoreHarness()
    tab = core.connect_tab(["draw.line"], app=ORIGIN)
    call = core.connect_client().create_call(name)
    route = core.relay.router.resolve_route(call)
    assert route == Route(tab, "draw_line", "draw.line", tab.tools["draw.line"])
    assert (call.source, tab.calls) == (tab, [])


def test_resolve_route_prefers_builtin_tool():
    core = CoreHarness()
    core.connect_tab(["relay_status"], app=ORIGIN)
    assert resolve_route(core, "relay_status").source.is_builtin


def test_resolve_route_for_resource_has_no_tool():
    core = CoreHarness()
    handlers = {"resources/list": lambda params: {"result": {"resources": [{"uri": "app://a"}]}}}
    tab = core.connect_tab([], handlers, ("resources",), app=ORIGIN)
    route = resolve_route(core, "app://a", method="resources/read")
    assert route == Route(tab, "app://a", "app://a", None)


def test_resolve_route_with_several_tabs_requires_tab_id():
    core = CoreHarness()
    tabs = [core.connect_tab(["draw"], app=ORIGIN, id=tab_id) for tab_id in ("one", "two")]
    assert get_route_error(core, "draw").code == "ambiguous-tab"
    assert resolve_route(core, "draw", requested_tab_id="two").source is tabs[1]


def test_resolve_route_without_connected_source_raises_no_tab():
    assert get_route_error(CoreHarness(), "draw").code == "no-tab"


@pytest.mark.parametrize(
    ("method", "expected_code"),
    [
        ("tools/call", INVALID_PARAMS),
        ("prompts/get", INVALID_PARAMS),
        ("resources/read", RESOURCE_NOT_FOUND),
    ],
)
def test_resolve_route_with_unknown_name_raises_rpc_error(method, expected_code):
    core = CoreHarness()
    core.connect_tab(["draw"], app=ORIGIN)
    assert get_route_error(core, "missing", method=method).error["code"] == expected_code


def test_resolve_route_with_unknown_name_in_relay_call_raises_not_found():
    core = CoreHarness()
    core.connect_tab(["draw"], app=ORIGIN)
    assert get_route_error(core, "missing", is_wrapped=True).code == "not-found"


def test_resolve_route_returns_none_until_pending_list_times_out():
    core = CoreHarness()
    core.connect_tab(["draw"], app="files", kind="server")
    tab = ScriptedTab(core, ORIGIN)
    tab.is_muted = True
    tab.open_connection(["erase"])
    assert resolve_route(core, "erase") is None
    core.advance_time(5)
    assert get_route_error(core, "erase").error["code"] == INVALID_PARAMS


@pytest.mark.parametrize("name", ["echo", "second_echo"])
def test_resolve_route_for_replay_prefers_allowed_source(name):
    core = CoreHarness()
    servers = [core.connect_tab(["echo"], app=app, kind="server") for app in ("first", "second")]
    assert resolve_route(core, "echo").source is servers[0]
    assert resolve_route(core, name, allowed_sources=("second",)).source is servers[1]


def test_resolve_route_does_not_move_call_from_removed_source():
    core = CoreHarness()
    tabs = [core.connect_tab(["draw"], app=ORIGIN, id=tab_id) for tab_id in ("one", "two")]
    core.relay.sources.remove_source(tabs[0])
    error = get_route_error(core, "draw", source=tabs[0], requested_tab_id="one")
    assert error.code == "ambiguous-tab"


@pytest.mark.parametrize(
    ("state", "expected"), [("ready", True), ("starting", False), ("away", False)]
)
def test_is_available_only_for_ready_source(state, expected):
    core = CoreHarness()
    tab = core.connect_tab(["draw"], app=ORIGIN)
    core.relay.sources.set_state(tab, state)
    assert core.relay.router.is_available(tab) is expected


@pytest.mark.parametrize(
    ("state", "detail", "expected"),
    [("failed", "Exit code 3.", "Exit code 3."), ("remembered", "", "It has not started.")],
)
def test_is_available_raises_for_source_that_is_not_running(state, detail, expected):
    core = CoreHarness()
    server = core.connect_tab(["read"], app="files", kind="server")
    core.relay.sources.set_state(server, state, detail)
    with pytest.raises(RelayError, match=f"files is not running. {expected}"):
        core.relay.router.is_available(server)


def test_is_available_raises_for_unresponsive_tab_after_timeout():
    core = CoreHarness("[calls]\nunresponsive_after = 20")
    tab = core.connect_tab(["draw"], app=ORIGIN)
    core.relay.sources.set_state(tab, "unresponsive")
    tab.last_message_at = core.time - 19
    assert core.relay.router.is_available(tab)
    tab.last_message_at = core.time - 20
    with pytest.raises(RelayError, match="has not responded for 20 s"):
        core.relay.router.is_available(tab)


def test_is_available_for_unresponsive_server_has_no_timeout():
    core = CoreHarness()
    server = core.connect_tab(["read"], app="files", kind="server")
    core.relay.sources.set_state(server, "unresponsive")
    server.last_message_at = core.time - 900
    assert core.relay.router.is_available(server)
