"""Random rules, switches, approvals, catalog changes and restarts against `PolicyModel`.

The core and its storage are real, and use real files. The clock and the sockets are scripted.
"""

import json
import random
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from relay.core.relay import Relay
from relay.hub.persistence import Persistence
from relay.storage.config_edit import add_approval_rules
from relay.util.errors import UserError
from relay.util.paths import get_home_directory
from tests.support.core_harness import APP_PROFILES, CoreHarness, ScriptedTab, get_error_code
from tests.support.peers import create_tool
from tests.support.policy_model import EFFECTS, RESOURCE, ModelCall, ModelRule, PolicyModel

APP_SPELLINGS = {
    "https://a.test": ["https://a.test", "https://A.test:443/edit", "a.test"],
    "http://localhost:5173": ["http://localhost:5173", "localhost:5173", "http://localhost:5173/"],
}
NAME_SPELLINGS = {
    "scene.clear": ["scene.clear", "scene_clear", "mcp__tabrelay__scene_clear"],
    "files": ["files", "fil*"],
    RESOURCE: [RESOURCE, "app://*"],
}
TOOL_NAMES = ("scene.clear", "files")
ACTIONS = ("rename", "delete")
CLIENT_OPTIONS = {
    "default": {},
    "elicitation": {"capabilities": {"elicitation": {}}},
    "read-only": {"read_only": True},
}
BOTH_REQUIREMENTS = {"approval", "confirmation"}


class PersistentCoreHarness(CoreHarness):
    """A `CoreHarness` that saves and loads its state as a hub does."""

    def __init__(self, time):
        self.time, self.changes, self.change_callbacks = time, set(), {}
        self.relay = Relay(self, 51735, APP_PROFILES)
        self.relay.health.is_listening = True
        self.persistence = Persistence(self.relay, self, lambda: None)
        self.relay.approvals.save_rules = self.save_rules
        self.persistence.load_files()

    def mark_changed(self, topic):
        self.changes.add(topic)

    def consume_change(self, topic):
        was_changed = topic in self.changes
        self.changes.discard(topic)
        return was_changed

    def save_rules(self, request, on_done=lambda: None):
        add_approval_rules(request)
        self.persistence.reload_files()
        on_done()


class Scenario:
    def __init__(self, seed, counts):
        self.random, self.counts, self.model = random.Random(seed), counts, PolicyModel()
        self.home, self.call_numbers, self.client_names = Path(get_home_directory()), count(), {}
        self.claims = {app: dict.fromkeys(TOOL_NAMES, ("write", 0)) for app in APP_SPELLINGS}
        self.is_config_corrupt = False
        self.core, self.clients = None, {}
        self.start_hub()

    def choose(self, choices):
        return self.random.choice(list(choices))

    def start_hub(self):
        self.core = PersistentCoreHarness(self.core.time + 1 if self.core else 1000.0)
        self.approvals = self.core.relay.approvals
        self.core.relay.set_dashboard_open(self.model.is_dashboard_open)
        self.model.is_config_unreadable = self.is_config_corrupt
        for name, options in CLIENT_OPTIONS.items():
            previous_client, self.clients[name] = (
                self.clients.get(name),
                self.core.connect_client(name=name, **options),
            )
            if previous_client:
                self.clients[name].client.restore_state(previous_client.state.decode())
        self.prompts, self.tabs = {}, {}
        for index, app in enumerate(APP_SPELLINGS):
            self.connect_tab(app, f"tab-{index}")

    def connect_tab(self, app, tab_id):
        tab = self.tabs[tab_id] = self.tabs.get(tab_id) or ScriptedTab(self.core, app, tab_id)
        tab.claims = dict(self.claims[app])
        tab.handlers = {
            "tools/call": lambda params: self.check_request(tab, params["name"], params),
            "resources/read": lambda params: self.check_request(tab, RESOURCE, params),
            "resources/list": lambda _: {"result": {"resources": [{"uri": RESOURCE}]}},
            "tabrelay/preview": lambda _: {"result": {"text": "A preview"}},
        }
        tools = []
        for name, (effect, revision) in tab.claims.items():
            self.model.observe_claim(app, name, effect)
            meta = {"tabrelay/preview": name == "files"}
            tools.append(
                create_tool(
                    name, None if effect == "write" else effect, title=f"{revision}", _meta=meta
                )
            )
        tab.open_connection(tools, kinds=("resources", "tools"))

    def describe_call(self, call_number, tab, name, arguments):
        claim = tab.claims.get(name, ("read", 0))
        action = (arguments or {}).get("action")
        return ModelCall(self.client_names[call_number], tab.id, tab.app, name, action, *claim)

    def check_request(self, tab, name, params):
        call_number = params["_meta"]["number"]
        call = self.describe_call(call_number, tab, name, params.get("arguments"))
        violation = self.model.find_violation(call_number, call)
        assert violation is None, (violation, call, self.model)
        self.counts[f"ran {self.model.get_effect(call)}"] += 1
        return {"result": {"content": [], "contents": []}}

    def describe_held_call(self, call):
        """Return what the user sees: the record's effect, and the definition in the catalog."""
        call_number = call.meta["number"]
        return (
            call_number,
            self.describe_call(call_number, call.source, call.original_name, call.arguments),
            call.effect,
        )

    def make_call(self):
        client_name, tab, call_number = (
            self.choose(self.clients),
            self.choose(self.tabs.values()),
            next(self.call_numbers),
        )
        client, self.client_names[call_number] = self.clients[client_name], client_name
        name, meta = self.choose(NAME_SPELLINGS), {"_meta": {"number": call_number}}
        if name == RESOURCE:
            client.start_request(
                "resources/read",
                {"uri": self.choose([RESOURCE, f"tabrelay://https-a.test/{RESOURCE}"])} | meta,
            )
            return
        published_tools = self.core.relay.sources.get_catalog(client.client.scope).tools
        [published_name] = [
            entry.name
            for entry in published_tools.values()
            if (entry.app, entry.original_name) == (tab.app, name)
        ]
        arguments = {"action": self.choose(ACTIONS), "number": call_number}
        # Like a model, pass `confirm` either immediately or after `confirm-required`.
        for confirm in self.choose([[True], [False, True]]):
            relay_arguments = {
                "tool": published_name,
                "tab": tab.id,
                "arguments": arguments | {"confirm": confirm},
            }
            response = client.request(
                "tools/call", {"name": "relay_call", "arguments": relay_arguments} | meta
            )
            self.counts[outcome := response and get_error_code(response)] += 1
            if outcome != "confirm-required":
                break
            self.model.first_steps[call_number] = self.describe_call(
                call_number, tab, name, arguments
            )

    def decide_held_call(self):
        held_calls = self.approvals.mark_held_calls_seen()
        if not (held_calls := [call for call in held_calls if call.source.state == "ready"]):
            return
        call, duration = (
            self.choose(held_calls),
            self.choose(["once"] * 5 + ["session", "always", "deny"]),
        )
        if duration == "deny":
            self.approvals.deny_call(call.id, "")
            return
        edited_arguments = (
            call.arguments | {"action": self.choose(ACTIONS)}
            if call.tool and self.random.random() < 0.2
            else None
        )
        call_number, shown_call, effect = self.describe_held_call(call)
        if edited_arguments:
            shown_call = self.describe_call(
                call_number, call.source, call.original_name, edited_arguments
            )
        if duration == "always" and self.is_config_corrupt:
            return
        self.model.record_approval(call_number, shown_call, effect, BOTH_REQUIREMENTS, duration)
        if duration == "always":
            self.core.save_rules(self.approvals.create_rule_request(call))
        self.counts[f"approved {duration}"] += 1
        # The tab may be disconnected during the approval, and reconnect with other definitions.
        is_disconnected = self.random.random() < 0.4
        if is_disconnected:
            call.source.close_connection()
        with suppress(UserError):
            self.approvals.approve_call(
                call.id, edited_arguments, for_session=duration == "session"
            )
        if is_disconnected:
            self.change_tool(call.source)

    def collect_prompts(self):
        """Record the call that each new elicitation request showed."""
        client = self.clients["elicitation"]
        for request in client.list_elicitations():
            if request["id"] not in self.prompts:
                call_number = int(request["params"]["message"].rpartition("number: ")[2].split()[0])
                calls = [
                    call
                    for call in self.core.list_held_calls()
                    if call.meta["number"] == call_number
                ]
                self.prompts[request["id"]] = calls and self.describe_held_call(calls[0])

    def respond_to_elicitation(self):
        if pending_ids := [request_id for request_id, prompt in self.prompts.items() if prompt]:
            request_id, action = (
                self.choose(pending_ids),
                self.choose(["accept", "accept", "decline"]),
            )
            duration = self.choose(
                ["once", "once", "session", "once" if self.is_config_corrupt else "always"]
            )
            if action == "accept":
                self.model.record_approval(*self.prompts[request_id], {"confirmation"}, duration)
            self.prompts[request_id] = None
            self.counts[f"elicitation {action}"] += 1
            result = {"action": action, "content": {"approve": duration}}
            self.clients["elicitation"].respond({"id": request_id}, result=result)

    def change_tool(self, tab=None):
        tab, name = tab or self.choose(self.tabs.values()), self.choose(TOOL_NAMES)
        self.claims[tab.app][name] = self.choose(EFFECTS), self.random.randrange(2)
        self.reload_tab(tab)

    def reload_tab(self, tab=None):
        tab = tab or self.choose(self.tabs.values())
        tab.close_connection()
        self.connect_tab(tab.app, tab.id)

    def open_tab(self):
        self.connect_tab(self.choose(APP_SPELLINGS), f"tab-new-{next(self.call_numbers)}")

    def accept_changes(self):
        self.model.min_effects.clear()
        self.core.relay.accept_all_tools()

    def write_config(self):
        is_ask_mode, confirm_by = (
            self.random.random() < 0.4,
            self.choose(["user", "user", "client"]),
        )
        lines = [
            "[policy]",
            f'mode = "{"ask" if is_ask_mode else "allow"}"',
            f'confirm_by = "{confirm_by}"',
        ]
        rules = []
        for _ in range(self.random.randrange(5)):
            key, value = self.choose(
                [("confirm", False), ("effect", self.choose(EFFECTS))]
                + [("decision", decision) for decision in ("allow", "ask", "ask", "deny")]
            )
            app, name = self.choose([None, *APP_SPELLINGS]), self.choose([None, *NAME_SPELLINGS])
            rules.append(rule := ModelRule(app, name, self.choose([None, *ACTIONS]), key, value))
            lines += [
                "[[rules]]",
                f'tool = "{self.choose(NAME_SPELLINGS.get(name, "*"))}"',
                f"{key} = {json.dumps(value)}",
            ]
            lines += [f'source = "{self.choose(APP_SPELLINGS[app])}"'] if app else []
            lines += [f'when = {{ action = "{rule.action}" }}'] if rule.action else []
        (self.home / "config.toml").write_text("\n".join(lines) + "\n")
        self.is_config_corrupt = False
        self.model.replace_config(rules, is_ask_mode, confirm_by)
        self.core.persistence.reload_files()

    def set_read_only(self):
        self.model.is_read_only = self.random.random() < 0.25
        self.core.persistence.set_read_only(self.model.is_read_only)

    def set_consent(self):
        tab, is_on, model = self.choose(self.tabs.values()), self.random.random() < 0.7, self.model
        if self.random.random() < 0.3:
            model.consent_by_tab[tab.id] = is_on
            self.core.relay.set_consent(tab.id, "", is_on)
            return
        (model.disabled_apps.discard if is_on else model.disabled_apps.add)(tab.app)
        for other_tab in self.tabs.values():
            if other_tab.app == tab.app:
                model.consent_by_tab.pop(other_tab.id, None)
        self.core.relay.set_consent(self.choose(APP_SPELLINGS[tab.app]), "", is_on)

    def toggle_dashboard(self):
        self.model.is_dashboard_open ^= True
        self.core.relay.set_dashboard_open(self.model.is_dashboard_open)

    def advance_time(self):
        self.core.advance_time(self.choose([0.1, 3, 51, 700]))

    def restart_hub(self):
        self.core.persistence.close()
        if self.random.random() < 0.4:
            path = self.choose(
                sorted([*self.home.glob("config.toml"), *self.home.glob("ports/*/*.json")])
            )
            path.write_bytes(path.read_bytes()[: self.random.randrange(1, 8)])
            self.is_config_corrupt |= path.name == "config.toml"
            self.counts[f"damaged {path.name}"] += 1
        self.start_hub()

    def run_step(self):
        weights = {
            self.make_call: 40, self.decide_held_call: 14, self.respond_to_elicitation: 6,
            self.change_tool: 6, self.reload_tab: 2, self.open_tab: 1, self.accept_changes: 2,
            self.write_config: 5, self.set_read_only: 3, self.set_consent: 5,
            self.toggle_dashboard: 3, self.advance_time: 2, self.restart_hub: 2,
        }  # fmt: skip
        self.random.choices(list(weights), list(weights.values()))[0]()
        self.collect_prompts()


@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_no_call_runs_that_model_forbids(first_seed, tmp_path, monkeypatch):
    counts = Counter()
    for seed in range(first_seed, first_seed + 30):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.setenv("TABRELAY_HOME", str(tmp_path / str(seed)))
        print("seed", seed)
        scenario = Scenario(seed, counts)
        for _ in range(300):
            scenario.run_step()
    # A policy that refused everything would also pass, so each path must have been taken.
    expected = {
        *(f"ran {effect}" for effect in EFFECTS),
        *(f"approved {duration}" for duration in ("once", "session", "always")),
        *(f"damaged {name}" for name in ("config.toml", "switches.json", "catalog.json")),
        *("elicitation accept", "confirm-required", "denied", "read-only", "control-disabled"),
    }
    assert expected <= counts.keys(), counts
    print(counts)
