"""`Policy.evaluate`, called directly. Each test also asserts that it has no side effect."""

import pytest
from msgspec import Struct, structs

from relay.core.model.prompt import ALL_REQUIREMENTS, APPROVAL_ONLY, CONFIRMATION_ONLY
from relay.core.policy.decisions import Allow, Deny, RequireApproval, RequireConfirmation
from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import create_tool

ORIGIN = "https://app.test"
ASK_MODE = '[policy]\nmode = "ask"\n'
TOOLS = [create_tool("get", "read"), create_tool("edit"), create_tool("wipe", "destructive")]
EFFECTS = {"get": "read", "edit": "write", "wipe": "destructive"}


def copy_value(value):
    """Return a copy that compares by value, also for structs that compare by identity."""
    if isinstance(value, Struct):
        return type(value), copy_value(structs.asdict(value))
    if isinstance(value, dict):
        return {key: copy_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [copy_value(item) for item in value]
    return value.body if isinstance(value, Exception) else value


class PolicyFixture:
    def __init__(self, config="", **client_options):
        self.core = CoreHarness(config)
        self.relay = self.core.relay
        self.tab = self.core.connect_tab(TOOLS, app=ORIGIN)
        self.client = self.core.connect_client(**client_options)

    def create_call(self, name, **fields):
        return self.client.create_call(
            name,
            source=self.tab,
            original_name=name,
            tool=self.tab.tools[name],
            effect=EFFECTS[name],
            **fields,
        )

    def capture_state(self, call):
        confirmation = self.relay.confirmation
        state = {
            "call": call,
            "confirmation_grant": confirmation.confirmation_grants.find_grant(call, self.tab),
            "continuation_grant": confirmation.continuation_grants.find_grant(call, self.tab),
            "session_grants": call.client.session_grants,
            "waiting_ids": list(self.relay.calls.waiting),
            "client_messages": self.client.messages,
            "tab_messages": self.tab.requests,
        }
        return copy_value(state)

    def evaluate_call(self, call):
        """Evaluate `call` twice, and assert equal decisions and unchanged state."""
        initial_state = self.capture_state(call)
        decisions = [self.relay.policy.evaluate(call, self.tab) for _ in range(2)]
        assert copy_value(decisions[0]) == copy_value(decisions[1])
        assert self.capture_state(call) == initial_state
        return decisions[0]

    def evaluate_tool(self, name, **fields):
        return self.evaluate_call(self.create_call(name, **fields))


def get_denial_code(decision):
    assert isinstance(decision, Deny), decision
    return decision.error.code


@pytest.mark.parametrize(("config", "name"), [("", "get"), ("", "edit"), (ASK_MODE, "get")])
def test_evaluate_without_requirement_allows(config, name):
    assert PolicyFixture(config).evaluate_tool(name) == Allow()


def test_evaluate_with_deny_rule_denies_only_matching_tool():
    fixture = PolicyFixture('[[rules]]\ntool = "edit"\ndecision = "deny"')
    assert get_denial_code(fixture.evaluate_tool("edit")) == "denied"
    assert fixture.evaluate_tool("get") == Allow()


def test_evaluate_with_unreadable_settings_denies_read():
    fixture = PolicyFixture()
    fixture.relay.config.settings_error = "Invalid TOML"
    decision = fixture.evaluate_tool("get")
    assert get_denial_code(decision) == "denied"
    assert "Invalid TOML" in str(decision.error)


def test_evaluate_with_consent_off_denies_read():
    fixture = PolicyFixture()
    fixture.relay.set_consent(ORIGIN, "", False)
    assert get_denial_code(fixture.evaluate_tool("get")) == "control-disabled"


@pytest.mark.parametrize(
    ("is_client_read_only", "expected_cause"),
    [(True, "this client is read-only"), (False, "read-only is on")],
)
def test_evaluate_under_read_only_denies_only_writes(is_client_read_only, expected_cause):
    fixture = PolicyFixture(read_only=is_client_read_only)
    fixture.relay.set_read_only(not is_client_read_only)
    decision = fixture.evaluate_tool("edit")
    assert get_denial_code(decision) == "read-only"
    assert expected_cause in str(decision.error)
    assert fixture.evaluate_tool("get") == Allow()


def test_evaluate_replay_denies_only_write_to_other_source():
    fixture, other_sources = PolicyFixture(), ("https://other.test",)
    decision = fixture.evaluate_tool("edit", allowed_sources=other_sources)
    assert get_denial_code(decision) == "wrong-source"
    assert fixture.evaluate_tool("get", allowed_sources=other_sources) == Allow()
    assert fixture.evaluate_tool("edit", allowed_sources=(ORIGIN,)) == Allow()


@pytest.mark.parametrize(
    ("config", "name", "expected"),
    [
        (ASK_MODE, "edit", APPROVAL_ONLY),
        ("", "wipe", CONFIRMATION_ONLY),
        (ASK_MODE, "wipe", ALL_REQUIREMENTS),
    ],
)
def test_evaluate_with_dashboard_open_requires_approval(config, name, expected):
    fixture = PolicyFixture(config)
    fixture.relay.set_dashboard_open(True)
    decision = fixture.evaluate_tool(name)
    assert isinstance(decision, RequireApproval)
    assert (decision.requirements, decision.prompt.effect) == (expected, EFFECTS[name])


@pytest.mark.parametrize("has_confirm_argument", [False, True])
def test_evaluate_destructive_call_without_grant_requires_confirmation(has_confirm_argument):
    decision = PolicyFixture().evaluate_tool("wipe", has_confirm_argument=has_confirm_argument)
    assert isinstance(decision, RequireConfirmation)


@pytest.mark.parametrize(("config", "expected_type"), [("", Allow), (ASK_MODE, RequireApproval)])
def test_evaluate_second_step_does_not_consume_grant(config, expected_type):
    fixture = PolicyFixture(config)
    assert get_error_code(fixture.client.call("wipe")) == "confirm-required"
    call = fixture.create_call("wipe", has_confirm_argument=True)
    decision = fixture.evaluate_call(call)
    assert (type(decision), decision.is_confirmed_by_client) == (expected_type, True)
    assert fixture.relay.confirmation.confirmation_grants.find_grant(call, fixture.tab)


def test_evaluate_held_call_keeps_its_prompt():
    fixture = PolicyFixture(ASK_MODE)
    fixture.client.start_call("edit")
    [call] = fixture.core.list_held_calls()
    assert fixture.evaluate_call(call) == RequireApproval(call.prompt, APPROVAL_ONLY)


def test_evaluate_with_session_grant_allows():
    fixture = PolicyFixture(ASK_MODE)
    fixture.client.start_call("edit")
    [call] = fixture.core.list_held_calls()
    fixture.relay.approvals.approve_call(call.id, None, for_session=True)
    assert fixture.evaluate_tool("edit") == Allow()
