from app.dashboard.model.catalog import CHANGE_MARKER_SECONDS, CatalogModel
from relay.protocol.hub.records import CatalogEvent
from tests.support.records import create_tool_record


def test_catalog_search_ranks_name_before_description():
    catalog = CatalogModel()
    tools = [
        create_tool_record("undo", "Go back to the scene before"),
        create_tool_record("getScene"),
        create_tool_record("sceneGraph"),
    ]
    catalog.apply_event(CatalogEvent(tools=tools, items=[]), 0)
    for query, names in [
        ("scene", ["sceneGraph", "getScene", "undo"]),
        ("gsc", ["getScene"]),
        ("scene back", ["undo"]),
        ("[(\\^", []),
    ]:
        catalog.set_query(query)
        assert [entry.record.name for entry in catalog.visible] == names


def test_catalog_change_markers_expire():
    catalog = CatalogModel()

    def get_markers():
        return {entry.record.name: entry.change_marker for entry in catalog.visible}

    catalog.apply_event(
        CatalogEvent(tools=[create_tool_record("a"), create_tool_record("b")], items=[]), 0
    )
    assert get_markers() == {"a": "", "b": ""}
    catalog.apply_event(
        CatalogEvent(tools=[create_tool_record("b", "other"), create_tool_record("c")], items=[]), 0
    )
    assert get_markers() == {"a": "removed", "b": "changed", "c": "new"}
    catalog.expire_changes(CHANGE_MARKER_SECONDS)
    assert get_markers() == {"b": "", "c": ""}
