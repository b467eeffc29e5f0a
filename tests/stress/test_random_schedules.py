"""In any order of events, a call has one response, is sent at most once and obeys read-only."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from relay.util.errors import UserError
from tests.support.core_harness import CoreHarness, get_error_code
from tests.support.peers import create_text_result, create_tool, get_relay_error, get_result_text

TOOLS = [
    create_tool("inspect", "read"),
    create_tool("edit"),
    create_tool("wipe", "destructive"),
    create_tool("previewed", "destructive", _meta={"tabrelay/preview": True}),
]
NOT_SENT_CODES = {
    "no-tab",
    "ambiguous-tab",
    "read-only",
    "control-disabled",
    "denied",
    "confirm-required",
}


class RandomSchedule:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.core = core = CoreHarness()
        self.tabs = [core.connect_tab(TOOLS, app="https://a.test", id="one", is_deferring=True)]
        self.clients = [
            core.connect_client(),
            core.connect_client(),
            core.connect_client(read_only=True),
        ]
        self.requests, self.cancelled_numbers, self.send_counts = {}, set(), Counter()
        self.checked_counts = Counter()

    def run_step(self):
        choose, relay = self.random.choice, self.core.relay
        tab, client = choose(self.tabs), choose(self.clients)
        call_id = choose([0, *relay.calls.open])
        match self.random.randrange(20):
            case 0:
                relay.set_read_only(choose([True, False, False]))
            case 1:
                tab.close_connection() if tab.state == "ready" else tab.open_connection()
            case 2:
                self.core.advance_time(choose([0.1, 3, 31, 51, 700]))
            case 3 if self.requests:
                self.cancel_request(choose(list(self.requests)))
            case 4:
                self.core.configure(choose(["", "", '[policy]\nmode = "ask"']))
            case 5 | 6:
                approve, deny = relay.approvals.approve_call, relay.approvals.deny_call
                with suppress(UserError):
                    choose([approve, approve, deny])(call_id, None)
            case 7 if tab.id in relay.sources.by_id:
                relay.set_consent(tab.id, "", choose([True, True, False]))
            case 8 if call_id:
                relay.finisher.cancel(relay.calls.open[call_id], "The user cancelled it.")
            case 9 if len(self.tabs) < 2 and self.random.random() < 0.2:
                self.tabs.append(
                    self.core.connect_tab(TOOLS, app="https://a.test", id="two", is_deferring=True)
                )
            case 10 | 11 | 12 | 13 if tab.calls and tab.state == "ready":
                # The request may already have a response, or belong to an earlier connection.
                request = choose(tab.calls[-6:])
                sequence_number = request["params"]["arguments"]["sequence_number"]
                tab.send_result(request, create_text_result(str(sequence_number)))
            case _:
                self.start_call(client, tab)
        self.check_sent_calls()

    def cancel_request(self, sequence_number):
        client, request_id, _ = self.requests[sequence_number]
        if client.find_response(request_id) is None:
            self.cancelled_numbers.add(sequence_number)
        client.cancel(request_id)

    def start_call(self, client, tab):
        name, sequence_number = self.random.choice(TOOLS)["name"], len(self.requests)
        arguments = {"sequence_number": sequence_number}
        if name in ("wipe", "previewed"):
            client.start_call(name, **arguments)
            arguments["confirm"] = True
        if self.random.random() < 0.3:
            request_id = client.start_call("relay_call", tool=name, arguments=arguments, tab=tab.id)
        else:
            request_id = client.start_call(name, **arguments)
        self.requests[sequence_number] = client, request_id, name

    def check_sent_calls(self):
        for tab in self.tabs:
            for request in tab.calls[self.checked_counts[tab] :]:
                client, _, name = self.requests[
                    sequence_number := request["params"]["arguments"]["sequence_number"]
                ]
                self.send_counts[sequence_number] += 1
                assert name == "inspect" or not self.core.relay.policy.is_read_only_for(
                    client.client
                )
                assert sequence_number not in self.cancelled_numbers
            self.checked_counts[tab] = len(tab.calls)


@pytest.mark.parametrize("batch_index", range(4))
def test_random_schedule_responds_to_each_request_once(batch_index):
    outcomes = Counter()
    for seed in range(batch_index * 25, batch_index * 25 + 25):
        schedule = RandomSchedule(seed)
        for _ in range(250):
            schedule.run_step()
        for _ in range(4):
            schedule.core.advance_time(2000)
        schedule.check_sent_calls()
        for sequence_number, (client, request_id, _) in schedule.requests.items():
            responses = client.list_responses(request_id)
            assert len(responses) == (sequence_number not in schedule.cancelled_numbers), seed
            assert schedule.send_counts[sequence_number] <= 1, seed
            for response in responses:
                outcome = get_error_code(response) if "result" in response else "no-tab"
                outcomes[outcome] += 1
                if outcome is None:
                    assert get_result_text(response) == str(sequence_number), seed
                elif (
                    outcome in NOT_SENT_CODES
                    or "never sent" in get_relay_error(response)["message"]
                ):
                    assert schedule.send_counts[sequence_number] == 0, seed
                elif outcome == "outcome-unknown":
                    assert schedule.send_counts[sequence_number] == 1, seed
        calls = schedule.core.relay.calls
        assert (calls.open, calls.waiting, calls.open_bytes) == ({}, {}, 0), seed
        for client in schedule.clients:
            assert sorted(client.acknowledged_lines) == list(
                range(len(client.acknowledged_lines))
            ), seed
    assert {None, "outcome-unknown", "still-running", "cancelled", *NOT_SENT_CODES} <= {*outcomes}
