import pytest

from relay.core.model.hub_state import PORT_TOPIC
from relay.core.model.source import PAGE_SCRIPT_ADAPTER
from relay.util.errors import UserError
from tests.support.core_harness import CoreHarness
from tests.support.peers import STREET_ORIGIN

ORIGIN = "https://app.test"


def test_link_with_code_keeps_url_and_authorizes_tab_in_room():
    relay = CoreHarness().relay
    link = relay.links.create_link_with_code(f"{ORIGIN}/edit?id=1#view", "red", None)
    url, _, code = link.partition("&tabrelay-code=")
    assert url == f"{ORIGIN}/edit?id=1&relay=ws://127.0.0.1:51735&room=red#view"
    assert relay.pairing.authorize_tab(ORIGIN, code=code, is_local=True).room == "red"


def test_link_for_3dstreet_has_no_code():
    link = CoreHarness().relay.links.create_link_with_code(None, "", None)
    assert link == f"{STREET_ORIGIN}/?mcp=51735#mcp=51735"


def test_link_defaults_to_page_of_latest_tab():
    core = CoreHarness()
    page = core.connect_tab(["draw"], app=ORIGIN).page
    page.adapter_name, page.url = PAGE_SCRIPT_ADAPTER, f"{ORIGIN}/edit"
    link = core.relay.links.create_link_with_code(None, "", "wss://hub.test")
    assert link.startswith(f"{ORIGIN}/edit?relay=wss://hub.test#tabrelay-code=")


def test_link_without_known_web_app_requires_url():
    core = CoreHarness()
    core.connect_tab(["read"], app="files", kind="server")
    assert core.relay.links.create_link(None) == ""
    with pytest.raises(UserError, match="tabrelay link URL"):
        core.relay.links.create_link_with_code(None, "", None)


def test_link_is_not_created_while_port_is_in_use():
    relay = CoreHarness().relay
    relay.health.set_listening(False)
    relay.health.set_error(PORT_TOPIC, "The port is in use.")
    assert relay.links.create_link(None) == ""
    with pytest.raises(UserError, match="The port is in use"):
        relay.links.create_link_with_code(ORIGIN, "", None)
