"""The action table, which defines the keys, the key bar, the palette and the help."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from textual.binding import Binding
from textual.screen import Screen

from app.dashboard import selectors
from app.dashboard.handlers import calls, manual_calls, navigation, pairing, policy, services

if TYPE_CHECKING:
    from app.dashboard.app import Dashboard

T = TypeVar("T")


@dataclass(frozen=True)
class Action(Generic[T]):
    keys: str  # as Textual names them, with commas between; "" for the palette alone
    title: str
    select_target: Callable[["Dashboard"], T | None]
    handler: Callable[["Dashboard", T], Awaitable[object] | None]
    label: str = ""  # on the key bar, if it belongs there

    @property
    def key(self) -> str:
        return self.keys.partition(",")[0]

    def applies(self, app: "Dashboard") -> bool:
        return self.select_target(app) is not None


# If actions share a key, the first with a target runs. The key bar uses the same order.
# fmt: off
ACTION_GROUPS: dict[str, list[Action[Any]]] = {
    "Held calls": [
        Action("a", "Approve the held call", selectors.get_held_call, policy.approve_call),
        Action("e", "Edit the held call, then approve it", selectors.get_held_call, policy.edit_and_approve),
        Action("S", "Approve its tool for this session", selectors.get_held_call, policy.approve_for_session),
        Action("A", "Approve it and always allow its tool", selectors.get_held_call, policy.always_allow),
        Action("d", "Deny the held call, with a reason", selectors.get_held_call, policy.deny_call),
    ],
    "Catalog": [
        Action("enter", "Call the tool", selectors.get_tool, manual_calls.call_tool, "call"),
        Action("enter", "Open the resource or prompt", selectors.get_item, manual_calls.open_item, "open"),
        Action("E", "Change the tool's effect", selectors.get_tool, policy.set_effect, "effect"),
        Action("P", "Allow, ask or deny for the tool", selectors.get_tool, policy.set_decision, "permission"),
        Action("y", "Copy the definition", selectors.get_catalog_record, manual_calls.copy_definition),
        Action("v", "Review a changed tool", selectors.get_changed_tool, policy.review_tool_change),
    ],
    "Lists": [
        Action("enter", "Open the selected row", selectors.get_view_with_selection, navigation.open_selected_row, "open"),
        Action("f", "Follow the newest rows again", selectors.get_paused_list, navigation.follow_rows, "follow"),
        Action("slash", "Filter or search the list", selectors.get_searchable_view, navigation.start_search, "filter"),
    ],
    "Calls": [
        Action("x", "Cancel the call", selectors.get_open_call, calls.cancel_call, "cancel"),
        Action("R", "Replay the call", selectors.get_finished_call, manual_calls.replay_call, "replay"),
        Action("e", "Edit the call and resend it", selectors.get_resendable_call, manual_calls.edit_and_resend_call, "edit"),
        Action("equals_sign", "Compare with the marked or previous call", selectors.get_finished_call,
               calls.compare_results, "diff"),
        Action("space", "Mark the call, to compare it", selectors.get_finished_call, calls.toggle_call_mark),
        Action("y", "Copy the active details tab", selectors.get_details_pane, calls.copy_details),
        Action("Y", "Copy the call as a command", selectors.get_tool_call, calls.copy_command),
        Action("right_square_bracket", "Next tab of the details", selectors.get_details_pane, calls.show_next_tab),
        Action("left_square_bracket", "Previous tab of the details", selectors.get_details_pane, calls.show_previous_tab),
        Action("", "Clear history", selectors.get_status, calls.clear_history),
    ],
    "Connections": [
        Action("t", "Trust the pending site or tab", selectors.get_pending_peer, pairing.trust_peer),
        Action("i", "Ignore the pending site or tab", selectors.get_pending_peer, pairing.ignore_peer),
        Action("space", "Turn control of a source on or off", selectors.get_consent_target, policy.toggle_consent, "control"),
        Action("O", "Turn control of all the site's tabs on or off", selectors.get_tab,
               policy.toggle_site_consent),
        Action("u", "Unpair the tab", selectors.get_tab, pairing.unpair_tab, "unpair"),
        Action("u", "Stop trusting the site", selectors.get_trusted_origin, pairing.revoke_origin, "revoke"),
        Action("M", "Move the tab to a room", selectors.get_tab, pairing.move_tab, "room"),
        Action("s", "Assign a tab to the client", selectors.get_client, pairing.assign_tab, "assign a tab"),
        Action("b", "Fetch the bundle that a source offers", selectors.get_bundle_source, services.fetch_bundle, "fetch"),
    ],
    "Log": [
        Action("F", "Show or hide raw frames", selectors.get_log_view, navigation.toggle_frames, "frames"),
    ],
    "Modes": [
        Action("r", "Turn read-only on or off", selectors.get_status, policy.toggle_read_only, "read-only"),
        Action("m", "Turn ask mode on or off", selectors.get_status, policy.toggle_ask_mode, "ask mode"),
        Action("H", "Serve MCP over HTTP, or stop", selectors.get_status, services.start_or_show_gateway),
    ],
    "Pairing": [
        Action("p", "Show the pairing steps", selectors.get_view, pairing.show_guide),
        Action("o", "Open the pairing link", selectors.get_status, pairing.open_link),
        Action("l", "Copy the pairing link", selectors.get_status, pairing.copy_link),
        Action("L", "Create a link for another app or room", selectors.get_status, pairing.create_custom_link),
        Action("c", "Copy the client config", selectors.get_view, pairing.copy_config),
        Action("C", "Copy to agent: how to connect", selectors.get_status, pairing.copy_to_agent),
    ],
    "Global": [
        Action("1", "Show the monitor", selectors.get_view, navigation.show_monitor),
        Action("2", "Show connections", selectors.get_view, navigation.show_connections),
        Action("3", "Show the log", selectors.get_view, navigation.show_log),
        Action("4", "Show the library", selectors.get_view, navigation.show_library),
        Action("tab", "Go to the next pane", selectors.get_view, navigation.focus_next_pane, "pane"),
        Action("escape", "Go back", selectors.get_view, navigation.go_back),
        Action("z", "Zoom the pane in or out", selectors.get_view, navigation.toggle_zoom, "zoom"),
        Action("colon,ctrl+p", "Open the palette", selectors.get_view, navigation.show_palette, "palette"),
        Action("T", "Choose a theme", selectors.get_view, navigation.choose_theme),
        Action("question_mark", "Show help", selectors.get_view, navigation.show_help),
        Action("q,ctrl+c", "Quit; clients stay connected", selectors.get_view, navigation.quit_dashboard),
    ],
}
# fmt: on
ACTIONS = [action for group in ACTION_GROUPS.values() for action in group]


def create_bindings() -> list[Binding]:
    # With priority, the search box has the focus before the next key is read as a command.
    return [
        Binding(action.keys, f"do({number})", priority=action.key == "slash")
        for number, action in enumerate(ACTIONS)
        if action.keys
    ]


def list_key_hints(screen: Screen[Any]) -> list[tuple[str, str]]:
    """The keys that would work now, and their labels: the focused widget's, then the table's."""
    own: dict[str, str] = {}
    table = set()
    for key, (node, binding, enabled, _) in screen.active_bindings.items():
        if node is not screen and node is not screen.app and binding.show and enabled:
            own.setdefault(binding.description.lower(), key)
        elif binding.action.startswith("do("):
            table.add(int(binding.action[3:-1]))
    labelled = [ACTIONS[number] for number in sorted(table) if ACTIONS[number].label]
    return [(key, label) for label, key in own.items()] + [(a.key, a.label) for a in labelled]
