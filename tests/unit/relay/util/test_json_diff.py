import random

from msgspec import UNSET

from relay.util.json_diff import diff_responses, diff_values, find_differing_ranges
from tests.support.history import create_text_result


def list_differences(before, after):
    return list(diff_responses(before, after, "result"))


def test_diff_responses_ignores_envelope_and_formatting():
    modern = create_text_result('{ "b": 2.0, "a": 1 }') | {
        "resultType": "complete",
        "isError": False,
    }
    assert list_differences(create_text_result('{"a":1,"b":2}'), modern) == []


def test_diff_responses_path_enters_embedded_json():
    assert list_differences(
        create_text_result('{"a":[1],"b":1}'), create_text_result('{"a":[1,2],"b":true}')
    ) == [
        ("result.content[0].text.a[1]", UNSET, 2),
        ("result.content[0].text.b", 1, True),
    ]


def test_diff_responses_reports_error_flag():
    assert list_differences({}, {"isError": True}) == [("result.isError", UNSET, True)]


def test_diff_responses_reports_prepended_item_once():
    assert list_differences([1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5]) == [("result[0]", UNSET, 0)]


def test_diff_responses_path_omits_item_identity():
    before, after = [{"key": "secret", "uses": 1}], [{"key": "secret", "uses": 2}]
    assert list_differences(before, after) == [("result[0].uses", 1, 2)]


def test_diff_responses_reports_move_with_indexes():
    before, after = ([{"id": name} for name in names] for names in ("abc", "bca"))
    assert list_differences(before, after) == [("result[2] (moved)", 0, 2)]


def test_diff_values_reports_excessive_nesting_as_one_change():
    before, after = 1, 2
    for _ in range(3000):
        before, after = [before], [after]
    [change] = diff_values(before, after)
    assert change.path == () and change.before is before and change.after is after


def test_differing_ranges_transform_old_list_into_new():
    rng = random.Random(1)
    for _ in range(500):
        old, new = (rng.choices(range(12), k=rng.randrange(15)) for _ in range(2))
        patched = list(old)
        for removed, added in reversed(list(find_differing_ranges(old, new))):
            patched[removed.start : removed.stop] = new[added.start : added.stop]
        assert patched == new
