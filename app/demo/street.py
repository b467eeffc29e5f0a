"""The street model and its tools. The page and the simulated tab only render it."""

import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema_rs
import msgspec
from msgspec.structs import replace

Json = dict[str, Any]

TOOLS: list[Json] = msgspec.json.decode(Path(__file__).with_name("tools.json").read_bytes())
MAX_LANES = 12


class LaneKind(msgspec.Struct, frozen=True):
    label: str
    colour: str
    width: float
    capacity_per_metre: int  # People per hour. Fictional, but plausibly ranked.


LANE_KINDS = {
    "sidewalk": LaneKind("Sidewalk", "#ddd5c6", 3.0, 900),
    "planting": LaneKind("Planting", "#86b862", 2.0, 0),
    "bike": LaneKind("Bike lane", "#3fae95", 2.2, 1500),
    "bus": LaneKind("Bus lane", "#cf6a58", 3.4, 1800),
    "drive": LaneKind("Car lane", "#5d6470", 3.2, 400),
    "parking": LaneKind("Parking", "#757c88", 2.4, 0),
}


class Lane(msgspec.Struct, frozen=True):
    id: int
    kind: str
    width: float


class StreetLayout(msgspec.Struct, frozen=True):
    name: str
    lanes: tuple[Lane, ...]
    trees: int = 0
    time: str = "day"


class StreetEdit(NamedTuple):
    author: str
    description: str
    previous_layout: StreetLayout


class StreetError(Exception):
    """A tool call is invalid, or impossible in the current state."""


class Street:
    """Thread-safe: the HTTP server's threads and the event loop share it."""

    def __init__(self) -> None:
        kinds = ("sidewalk", "parking", "drive", "drive", "drive", "parking", "sidewalk")
        lanes = tuple(
            Lane(lane_id, kind, LANE_KINDS[kind].width) for lane_id, kind in enumerate(kinds)
        )
        self.layout = StreetLayout("Harbour Street", lanes)
        self._edits: deque[StreetEdit] = deque(maxlen=100)
        self._last_lane_id = len(lanes)
        self._lock = threading.Lock()

    def get_state(self) -> Json:
        with self._lock:
            edits = [{"by": edit.author, "what": edit.description} for edit in self._edits]
            return {"layout": self.layout, "edits": edits}

    def describe_clear(self) -> str:
        lanes, trees = len(self.layout.lanes), self.layout.trees
        return f"Removes {lanes} lanes and {trees} trees from {self.layout.name}, with no undo."

    def call_tool(self, tool: str, arguments: Json, author: str) -> Any:
        """Run a tool and return its result, as text or JSON, or raise `StreetError`."""
        edit_handlers: dict[str, Callable[..., tuple[str, StreetLayout]]] = {
            "addLane": self._add_lane,
            "changeLane": self._change_lane,
            "removeLane": self._remove_lane,
            "plantTrees": lambda count: (f"Set {count} trees", self._copy_layout(trees=count)),
            "setTime": lambda time: (f"Switched to {time}", self._copy_layout(time=time)),
            "renameStreet": lambda name: (f"Renamed it {name}", self._copy_layout(name=name)),
        }
        other_handlers: dict[str, Callable[[], Any]] = {
            "getStreet": lambda: self.layout,
            "simulateTraffic": self._compute_capacity,
            "undo": self._undo_edit,
            "clearStreet": self._clear_street,
        }
        if tool not in edit_handlers and tool not in other_handlers:
            raise StreetError(f"The street has no tool named {tool}")
        arguments = _validate_arguments(tool, arguments)
        with self._lock:
            if tool in other_handlers:
                return other_handlers[tool]()
            description, layout = edit_handlers[tool](**arguments)
            self._edits.append(StreetEdit(author, description, self.layout))
            self.layout = layout
            return description

    def _copy_layout(self, **changes: Any) -> StreetLayout:
        return replace(self.layout, **changes)

    def _splice_lanes(self, start: int, stop: int, *lanes: Lane) -> StreetLayout:
        return self._copy_layout(
            lanes=(*self.layout.lanes[:start], *lanes, *self.layout.lanes[stop:])
        )

    def _get_lane(self, position: int) -> Lane:
        if position >= (count := len(self.layout.lanes)):
            raise StreetError(f"There is no lane {position}: the street has {count}, from 0")
        return self.layout.lanes[position]

    def _add_lane(
        self, kind: str, position: int | None = None, width: float | None = None
    ) -> tuple[str, StreetLayout]:
        if len(self.layout.lanes) >= MAX_LANES:
            raise StreetError(f"The street is full at {MAX_LANES} lanes. Remove one first")
        index = -1 if position is None else position
        self._last_lane_id += 1
        lane = Lane(self._last_lane_id, kind, width or LANE_KINDS[kind].width)
        return f"Added {LANE_KINDS[kind].label.lower()}", self._splice_lanes(index, index, lane)

    def _change_lane(
        self, position: int, kind: str | None = None, width: float | None = None
    ) -> tuple[str, StreetLayout]:
        old_lane = self._get_lane(position)
        new_lane = Lane(
            old_lane.id,
            kind or old_lane.kind,
            width or (LANE_KINDS[kind] if kind else old_lane).width,
        )
        change_label = LANE_KINDS[new_lane.kind].label.lower() if kind else f"{new_lane.width:g} m"
        return f"{LANE_KINDS[old_lane.kind].label} → {change_label}", self._splice_lanes(
            position, position + 1, new_lane
        )

    def _remove_lane(self, position: int) -> tuple[str, StreetLayout]:
        label = LANE_KINDS[self._get_lane(position).kind].label
        return f"Removed {label.lower()}", self._splice_lanes(position, position + 1)

    def _compute_capacity(self) -> Json:
        people_per_hour = sum(
            lane.width * LANE_KINDS[lane.kind].capacity_per_metre for lane in self.layout.lanes
        )
        return {"peopleAnHour": round(people_per_hour)}

    def _undo_edit(self) -> str:
        if not self._edits:
            raise StreetError("There is nothing to undo")
        edit = self._edits.pop()
        self.layout = edit.previous_layout
        return f"Undid: {edit.description}"

    def _clear_street(self) -> str:
        self.layout = self._copy_layout(lanes=(), trees=0)
        self._edits.clear()
        return "Cleared the street"


def _validate_arguments(tool: str, arguments: Json) -> Json:
    """Return the declared arguments. Calls from the page's buttons bypass the hub's validation."""
    schema = next(definition["inputSchema"] for definition in TOOLS if definition["name"] == tool)
    try:
        jsonschema_rs.validate(schema, arguments)
    except jsonschema_rs.ValidationError as error:
        raise StreetError(error.message) from None
    properties = schema["properties"]
    # JSON Schema accepts 2.0 as an integer.
    return {
        key: int(value) if properties[key]["type"] == "integer" else value
        for key, value in arguments.items()
        if key in properties
    }
