import pytest

from app.demo.street import MAX_LANES, Street, StreetError


def list_lane_kinds(street):
    return [lane.kind for lane in street.layout.lanes]


def test_edits_record_author_and_can_be_undone():
    street = Street()
    initial_layout = street.layout
    assert (
        street.call_tool("changeLane", {"position": 1.0, "kind": "bike"}, "Ada")
        == "Parking → bike lane"
    )
    street.call_tool("addLane", {"kind": "bus"}, "Bot")
    street.call_tool("removeLane", {"position": 0}, "Bot")
    assert list_lane_kinds(street) == [
        "bike",
        "drive",
        "drive",
        "drive",
        "parking",
        "bus",
        "sidewalk",
    ]
    assert [edit["by"] for edit in street.get_state()["edits"]] == ["Ada", "Bot", "Bot"]
    for _ in range(3):
        street.call_tool("undo", {}, "Ada")
    assert street.layout == initial_layout


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_message"),
    [
        ("removeLane", {"position": 7}, "no lane 7"),
        ("addLane", {"kind": "canal"}, "canal"),
        ("plantTrees", {}, "count"),
        ("undo", {}, "nothing to undo"),
        ("flood", {}, "no tool"),
    ],
)
def test_invalid_call_raises_and_leaves_street_unchanged(tool, arguments, expected_message):
    street = Street()
    with pytest.raises(StreetError, match=expected_message):
        street.call_tool(tool, arguments, "Bot")
    assert street.get_state() == Street().get_state()


def test_clear_street_matches_preview():
    street = Street()
    assert "7 lanes and 0 trees" in street.describe_clear()
    street.call_tool("clearStreet", {}, "Bot")
    assert list_lane_kinds(street) == []


def test_add_lane_beyond_max_lanes_raises():
    street = Street()
    street.call_tool("clearStreet", {}, "Bot")
    for _ in range(MAX_LANES):
        street.call_tool("addLane", {"kind": "bike"}, "Bot")
    with pytest.raises(StreetError, match="full"):
        street.call_tool("addLane", {"kind": "bike"}, "Bot")
