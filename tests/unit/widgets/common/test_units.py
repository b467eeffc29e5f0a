from widgets.common import units


def test_units_round_up_to_next_unit():
    assert [units.format_duration(s) for s in (0.00996, 0.9996, 59.96)] == [
        "10 ms",
        "1.0 s",
        "1m 00s",
    ]
    assert [units.abbreviate_count(n) for n in (999, 9_950, 999_500)] == ["999", "10k", "1M"]
