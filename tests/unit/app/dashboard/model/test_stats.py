from app.dashboard.model.stats import CallStats
from tests.support.history import create_call_record


def test_stats_percentiles_exclude_refused_calls():
    stats = CallStats()
    for call_id in range(1, 101):
        stats.add_call(create_call_record(call_id, seconds=call_id))
    stats.add_call(create_call_record(101, state="refused", seconds=0))
    usage = stats.get_usage("", "getScene")
    assert (usage.call_count, usage.error_count, usage.p50, usage.p95) == (101, 1, 50, 95)
