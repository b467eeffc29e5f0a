import random
import time

import pytest

from app.dashboard.model.calls import FILTER_BATCH_SIZE, CallLog
from tests.support.history import create_call_record


def list_visible_ids(calls):
    return [call.id for call in calls.visible]


@pytest.mark.parametrize("filter_text", ["", "status:open", "status:ok tool:a", "-status:held"])
def test_call_log_lists_matching_calls_newest_first(filter_text):
    rng, calls, expected_calls = random.Random(1), CallLog(), {}
    calls.set_filter(filter_text)
    for _ in range(400):
        call_id = rng.randrange(60)
        state = rng.choice(["queued", "held", "running", "running", "ok", "failed"])
        call = create_call_record(
            call_id,
            state=state,
            tool="ab"[call_id % 2],
            seconds=1 if state in ("ok", "failed") else None,
        )
        calls.update_calls([call])
        if (
            call_id not in expected_calls
            or expected_calls[call_id].seconds is None
            or call.seconds is not None
        ):
            expected_calls[call_id] = call
        assert calls.visible == [
            expected_calls[call_id]
            for call_id in sorted(expected_calls, reverse=True)
            if calls.filter.matches(expected_calls[call_id])
        ]
        assert set(calls.held_calls) == {
            call_id for call_id in expected_calls if expected_calls[call_id].state == "held"
        }


def test_call_log_new_filter_covers_calls_updated_meanwhile():
    calls = CallLog()
    calls.update_calls(
        create_call_record(call_id, state="running", tool="ab"[call_id % 2])
        for call_id in range(3 * FILTER_BATCH_SIZE)
    )
    calls.set_filter("tool:a status:open")
    calls.update_calls(
        [create_call_record(0, tool="a"), create_call_record(2, tool="a", state="held")]
    )
    while calls.filter_next_batch():
        pass
    assert list_visible_ids(calls) == list(range(3 * FILTER_BATCH_SIZE - 2, 0, -2))


def test_call_log_history_merge_leaves_no_gap():
    calls = CallLog()
    calls.update_calls([create_call_record(1), create_call_record(30, state="running")])
    calls.merge_latest_page(
        [create_call_record(30, state="held"), create_call_record(21), create_call_record(20)]
    )
    assert (list_visible_ids(calls), calls.has_older) == ([30, 21, 20], True)
    assert calls.visible[0].state == "running"
    calls.append_page([create_call_record(19), create_call_record(1)], has_more=False)
    assert (list_visible_ids(calls), calls.has_older) == ([30, 21, 20, 19, 1], False)


def test_call_log_disconnection_marks_open_calls_unknown():
    calls = CallLog()
    calls.update_calls(
        [
            create_call_record(1, state="held"),
            create_call_record(2, state="running"),
            create_call_record(3),
        ]
    )
    calls.mark_open_calls_unknown(time.time())
    assert [call.state for call in calls.visible] == ["ok", "unknown", "unknown"]
    assert not calls.open_calls and not calls.held_calls


def test_call_log_discards_call_with_missed_update():
    calls = CallLog()
    calls.update_calls([create_call_record(1, state="held"), create_call_record(2)])
    calls.discard_open_calls({1, 2})
    assert (list_visible_ids(calls), calls.first_held_call) == ([2], None)
