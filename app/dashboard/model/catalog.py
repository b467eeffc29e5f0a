"""The catalog as the dashboard lists it: filtered, with recent changes marked."""

from app.dashboard.model.fuzzy import rank_matches
from relay.protocol.hub.records import CallRecord, CatalogEvent, ItemRecord, ToolRecord
from widgets.details.tool_details import estimate_tokens
from widgets.lists.catalog_list import CatalogRow, get_entry_key

CHANGE_MARKER_SECONDS = 30

CatalogRecord = ToolRecord | ItemRecord
EntryKey = tuple[str, str, str]


def _get_search_texts(entry: CatalogRow) -> tuple[str, str]:
    record = entry.record
    kind = record.effect if isinstance(record, ToolRecord) else record.kind
    description = record.definition.get("description", "")
    return record.name, f"{kind} {record.app} {record.room} {description}"


class CatalogModel:
    def __init__(self) -> None:
        self.tools: list[ToolRecord] = []
        self.changed_tools: list[ToolRecord] = []
        self.visible: list[CatalogRow] = []
        self.hidden_count = 0
        self.token_count = 0
        self.query = ""
        self._records: dict[EntryKey, CatalogRecord] = {}
        self._recent_changes: dict[EntryKey, tuple[float, CatalogRow]] = {}

    def __len__(self) -> int:
        return len(self._records)

    def get_tool(self, room: str, name: str) -> ToolRecord | None:
        record = self._records.get((room, "tools", name))
        return record if isinstance(record, ToolRecord) else None

    def get_call_target(self, call: CallRecord) -> CatalogRecord | None:
        return self._records.get((call.room, call.method.partition("/")[0], call.tool))

    def apply_event(self, catalog: CatalogEvent, now: float) -> None:
        records: list[CatalogRecord] = [*catalog.tools, *catalog.items]
        before, after = self._records, {get_entry_key(record): record for record in records}
        # The tools of a newly connected app are not marked as new.
        known_apps = {record.app for record in before.values()}
        for key, record in after.items():
            if key not in before:
                self._recent_changes.pop(key, None)
                if record.app in known_apps:
                    self._recent_changes[key] = now, CatalogRow(record, "new")
            elif record.definition != before[key].definition:
                self._recent_changes[key] = now, CatalogRow(record, "changed")
        self._recent_changes |= {
            key: (now, CatalogRow(before[key], "removed")) for key in before if key not in after
        }
        self._records, self.tools = after, catalog.tools
        self.changed_tools = [tool for tool in self.tools if tool.previous_definition is not None]
        self.hidden_count = sum(tool.hidden for tool in self.tools)
        self.token_count = sum(
            estimate_tokens(tool.definition) for tool in self.tools if not tool.hidden
        )
        self.set_query(self.query)

    @property
    def has_recent_changes(self) -> bool:
        return bool(self._recent_changes)

    def expire_changes(self, now: float) -> None:
        unexpired = {
            key: change
            for key, change in self._recent_changes.items()
            if now - change[0] < CHANGE_MARKER_SECONDS
        }
        if len(unexpired) < len(self._recent_changes):
            self._recent_changes = unexpired
            self.set_query(self.query)

    def set_query(self, query: str) -> None:
        self.query = query
        changes = {key: entry for key, (_, entry) in self._recent_changes.items()}
        entries = [
            CatalogRow(record, changes[key].change_marker if key in changes else "")
            for key, record in self._records.items()
        ]
        entries += [entry for entry in changes.values() if entry.change_marker == "removed"]
        self.visible = rank_matches(query, entries, _get_search_texts)
