"""Consent switches for apps, tabs and tool groups."""

import pytest

from relay.config.app_profile import AppProfile, ToolGroup
from relay.config.settings import CallPattern
from relay.util.errors import UserError
from tests.support.core_harness import CoreHarness, get_error_code

ORIGIN = "https://app.test"


def test_consent_off_rejects_new_and_queued_calls():
    core = CoreHarness()
    tab, client = core.connect_tab(["getScene"]), core.connect_client()
    tab.close_connection()
    request_id = client.start_call("getScene")
    core.relay.set_consent(tab.id, "", False)
    assert (
        get_error_code(client.find_response(request_id))
        == get_error_code(client.call("getScene"))
        == "control-disabled"
    )
    assert get_error_code(client.call("relay_status")) is None


def test_group_starts_off_and_off_after_rule_disables_it_again():
    core = CoreHarness()
    tab, client = core.connect_tab(["camera", "workspace"], app=ORIGIN), core.connect_client()
    reset = CallPattern(tool="workspace", when={"action": "set"})
    editor = ToolGroup(tools=["camera"], start_off=True, off_after=[reset])
    core.relay.sources.set_profile(tab, AppProfile(name="a", title="A", groups={"editor": editor}))
    assert get_error_code(client.call("camera")) == "control-disabled"
    core.relay.set_consent(tab.id, "editor", True)
    client.call("workspace", action="get")
    assert get_error_code(client.call("camera")) is None
    client.call("workspace", action="set")
    assert get_error_code(client.call("camera")) == "control-disabled"


def test_origin_consent_covers_later_tabs_and_tab_consent_covers_one():
    core = CoreHarness()
    consent = core.relay.consent
    consent.set_switch(ORIGIN, "", False)
    first_tab, second_tab = (
        core.connect_tab(["draw"], app=ORIGIN, id=request_id) for request_id in ("one", "two")
    )
    states = [(consent.is_on(first_tab), consent.is_on(second_tab))]
    for name, is_on in [("one", True), ("app.test", True), ("two", False), (ORIGIN + "/", True)]:
        consent.set_switch(name, "", is_on)
        states.append((consent.is_on(first_tab), consent.is_on(second_tab)))
    assert states == [(False, False), (True, False), (True, True), (True, False), (True, True)]
    assert all(consent.switches.values())


def test_consent_accepts_unknown_origin_but_no_unknown_server():
    consent = CoreHarness().relay.consent
    assert consent.set_switch("https://B.test:443/", "", False) == 0
    consent.set_switch("b.test", "", True)
    assert consent.switches == {("b.test", ""): True}
    with pytest.raises(UserError, match="There is no source"):
        consent.set_switch("no-such-server", "", False)


def test_consent_on_keeps_wider_restrictions():
    core = CoreHarness(f'[sources."{ORIGIN}"]\nstart_off = true')
    consent, street_tab, other_tab = (
        core.relay.consent,
        core.connect_tab([]),
        core.connect_tab([], app=ORIGIN),
    )
    consent.set_switch("3dstreet", "", False)
    consent.set_switch(street_tab.app, "", True)
    assert consent.is_on(street_tab) and not consent.is_on(
        core.connect_tab([], app="https://dev-3dstreet.web.app")
    )
    consent.set_switch("*", "", True)
    assert (consent.switches, consent.is_on(other_tab)) == ({}, False)
