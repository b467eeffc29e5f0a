"""Modes, consent, rules and held calls."""

from typing import Literal

from app.dashboard.context import DashboardContext
from app.dashboard.dialogs.choice import Choice, ChoiceDialog
from app.dashboard.dialogs.dialog import PromptDialog
from app.dashboard.dialogs.diff import DiffDialog
from app.dashboard.handlers.manual_calls import fetch_arguments, prompt_for_arguments
from relay.config.settings import Decision, Effect
from relay.protocol.hub import commands
from relay.protocol.hub.records import CallRecord, SourceRecord, Status, ToolRecord
from widgets.common import units
from widgets.common.spans import DEFAULT_STYLE, EFFECT_STYLES, MUTED, Line, truncate_to_width
from widgets.details.tool_details import DECISION_DESCRIPTIONS
from widgets.lists.connection_list import ToolGroupRow

Default = Literal["default"]
EFFECT_CHOICES: list[Choice[Effect | Default]] = [
    Choice("read", "read", "changes nothing; runs in read-only"),
    Choice("view", "view", "moves the camera or selection; runs in read-only"),
    Choice("write", "write", "changes something"),
    Choice("destructive", "destructive", "needs a confirmation first"),
    Choice("default", "default", "from the app's profile or the tool's definition"),
]


async def toggle_read_only(context: DashboardContext, status: Status) -> None:
    await context.hub.send_command(commands.SetReadOnly(not status.read_only))


async def toggle_ask_mode(context: DashboardContext, status: Status) -> None:
    await context.hub.send_command(commands.SetAskMode(not status.ask_mode))


async def toggle_consent(context: DashboardContext, target: SourceRecord | ToolGroupRow) -> None:
    if isinstance(target, ToolGroupRow):
        await context.hub.send_command(
            commands.SetConsent(target.source.id, not target.is_enabled, target.name)
        )
    else:
        await context.hub.send_command(commands.SetConsent(target.id, not target.consent))


async def toggle_site_consent(context: DashboardContext, tab: SourceRecord) -> None:
    await context.hub.send_command(commands.SetConsent(tab.app, not tab.consent))
    context.show_info(f"Control of every tab of {tab.app} is {'off' if tab.consent else 'on'}.")


async def approve_call(context: DashboardContext, call: CallRecord) -> None:
    await context.hub.send_command(commands.ApproveCall(call.id, displayed_record=call))


async def approve_for_session(context: DashboardContext, call: CallRecord) -> None:
    await context.hub.send_command(
        commands.ApproveCall(call.id, for_session=True, displayed_record=call)
    )
    context.show_info(f"{call.tool} is approved for the rest of this session of {call.client}.")


async def always_allow(context: DashboardContext, call: CallRecord) -> None:
    await context.hub.send_command(
        commands.ApproveCall(call.id, always=True, displayed_record=call)
    )
    context.show_info(f"{call.tool} is allowed from now on. Press P on the tool to change that.")


async def edit_and_approve(context: DashboardContext, call: CallRecord) -> None:
    tool = context.state.catalog.get_tool(call.room, call.tool)
    title, original_arguments = (
        f"{call.client} calls {call.tool}",
        await fetch_arguments(context, call),
    )
    arguments = await prompt_for_arguments(context, title, tool, original_arguments, "Approve")
    if arguments is not None:
        await context.hub.send_command(
            commands.ApproveCall(call.id, arguments, displayed_record=call)
        )


async def deny_call(context: DashboardContext, call: CallRecord) -> None:
    intro: list[Line] = [
        [(truncate_to_width(f"{call.client} calls {call.tool} {call.preview}", 140), MUTED)]
    ]
    dialog = PromptDialog(
        f"Deny {call.tool}", intro, "A reason for the model to read (optional)", "deny"
    )
    if (reason := await context.push_screen_wait(dialog)) is not None:
        await context.hub.send_command(commands.DenyCall(call.id, reason))


async def set_effect(context: DashboardContext, tool: ToolRecord) -> None:
    intro: list[Line] = [
        [(tool.effect, EFFECT_STYLES[tool.effect]), (f" · {tool.effect_reason}", MUTED)]
    ]
    dialog = ChoiceDialog(
        f"Effect of {tool.name}", EFFECT_CHOICES, intro=intro, current=tool.effect
    )
    if effect := await context.push_screen_wait(dialog):
        await context.hub.send_command(
            commands.SetRule(tool.app, tool.source_tool_name, effect=effect)
        )


async def set_decision(context: DashboardContext, tool: ToolRecord) -> None:
    choices: list[Choice[Decision | Default]] = [
        Choice(name, name, description) for name, description in DECISION_DESCRIPTIONS.items()
    ]
    choices.append(Choice("default", "default", "no rule: ask mode and confirmation decide"))
    dialog = ChoiceDialog(f"Calls to {tool.name}", choices, current=tool.decision or "default")
    if decision := await context.push_screen_wait(dialog):
        # Every decision except "allow" also restores the tool's confirmation.
        confirm: Default | None = (
            "default" if decision != "allow" and tool.confirm is False else None
        )
        await context.hub.send_command(
            commands.SetRule(tool.app, tool.source_tool_name, None, decision, confirm)
        )


async def review_tool_change(context: DashboardContext, tool: ToolRecord) -> None:

    change_count = sum(other.app == tool.app for other in context.state.catalog.changed_tools)
    keys = [("a", "accept"), ("A", f"accept all {units.format_count(change_count, 'change')}")][
        : 1 + (change_count > 1)
    ]
    intro: list[Line] = [
        [
            ("Its effect is ", DEFAULT_STYLE),
            (tool.effect, EFFECT_STYLES[tool.effect]),
            (f" · {tool.effect_reason}", MUTED),
        ]
    ]
    dialog = DiffDialog(
        f"{tool.app} changed {tool.name}", intro, tool.previous_definition, tool.definition, *keys
    )
    if key := await context.push_screen_wait(dialog):
        current_tool = context.state.catalog.get_tool(tool.room, tool.name)
        if current_tool and current_tool.definition != tool.definition:
            context.show_error(
                f"{tool.name} changed again during the review, so nothing was accepted."
            )
            return
        await context.hub.send_command(
            commands.AcceptChange(tool.app, tool.source_tool_name if key == "a" else None)
        )
