"""Manual calls. They pass through the same routing and policy as a client's calls."""

import json
from typing import Any

from app.dashboard.context import DashboardContext
from app.dashboard.dialogs.dialog import ConfirmDialog
from app.dashboard.handlers.pairing import choose_tab
from app.dashboard.model.templates import build_template_schema, expand_template
from app.dashboard.views.monitor import MonitorView
from relay.core.model.effects import READ_ONLY_EFFECTS
from relay.protocol.hub import commands
from relay.protocol.hub.records import (
    RAW_NULL,
    CallRecord,
    InputRequestEvent,
    ItemRecord,
    ToolRecord,
)
from relay.protocol.jsonrpc import decode_raw
from relay.util.errors import UserError
from relay.util.secrets import MASK, contains_mask
from widgets.common.desktop_requests import CopyText
from widgets.common.spans import (
    DEFAULT_STYLE,
    EFFECT_STYLES,
    MUTED,
    WARNING,
    Line,
    format_paragraph,
    truncate_to_width,
)

Json = dict[str, Any]


async def show_form(
    context: DashboardContext,
    title: str,
    intro: list[Line],
    schema: Any,
    value: Any,
    submit_label: str = "Send",
    *,
    is_strict: bool = True,
) -> Json | None:
    from app.dashboard.dialogs.form import FormDialog  # imports tree-sitter, through TextArea

    dialog = FormDialog(title, intro, schema, value, submit_label, is_strict=is_strict)
    return await context.push_screen_wait(dialog)


async def prompt_for_arguments(
    context: DashboardContext,
    title: str,
    tool: ToolRecord | None,
    value: Any,
    submit_label: str = "Send",
) -> Json | None:
    """Show the form for a tool's arguments. If `tool` is None, the form accepts any object."""
    intro, schema = (
        (summarize_tool(tool), tool.definition.get("inputSchema")) if tool else ([], None)
    )
    is_strict = tool is None or tool.validation == "strict"
    return await show_form(context, title, intro, schema, value, submit_label, is_strict=is_strict)


def summarize_tool(tool: ToolRecord) -> list[Line]:
    description = " ".join(str(tool.definition.get("description", ""))[:400].split())
    return [
        [
            (tool.effect, EFFECT_STYLES[tool.effect]),
            (f"  {truncate_to_width(description, 200)}", MUTED),
        ]
    ]


async def fetch_arguments(context: DashboardContext, call: CallRecord) -> Json:
    body = await context.hub.fetch_body(call)
    if body is None:
        raise UserError("This call's arguments were not stored. Call its tool from the catalog.")
    arguments = {} if body.arguments == RAW_NULL else decode_raw(body.arguments)
    if not isinstance(arguments, dict):
        raise UserError("This call's arguments are not a JSON object, so it cannot be sent again.")
    return arguments


async def call_tool(context: DashboardContext, tool: ToolRecord) -> None:
    last_arguments = context.state.last_arguments.get((tool.room, tool.name))
    arguments = await prompt_for_arguments(context, f"Call {tool.name}", tool, last_arguments)
    if arguments is not None:
        context.state.last_arguments[tool.room, tool.name] = arguments
        await _send_call(context, "tools/call", tool.room, tool.name, arguments)


async def open_item(context: DashboardContext, item: ItemRecord) -> None:
    if item.kind == "prompts":
        await _get_prompt(context, item, None)
    elif item.kind == "resources":
        await _send_call(context, "resources/read", item.room, item.name, {})
    else:
        values = await show_form(
            context, item.name, [], build_template_schema(item.name), None, "Open"
        )
        if values is not None:
            await _send_call(
                context, "resources/read", item.room, expand_template(item.name, values), {}
            )


async def replay_call(context: DashboardContext, call: CallRecord) -> None:
    arguments = await fetch_arguments(context, call)
    _reject_masked_values(call.tool, arguments)
    tool = (
        context.state.catalog.get_tool(call.room, call.tool)
        if call.method == "tools/call"
        else None
    )
    # The tool's effect may have changed since the call, through its definition or a rule.
    if call.effect not in READ_ONLY_EFFECTS or (tool and tool.effect not in READ_ONLY_EFFECTS):
        effect = call.effect if call.effect not in READ_ONLY_EFFECTS or not tool else tool.effect
        intro: list[Line] = [
            [(effect, EFFECT_STYLES[effect]), (f"  in {call.app or call.source}", DEFAULT_STYLE)],
            [(truncate_to_width(call.preview, 200), MUTED)],
            [("It runs again now, on the app's current state.", WARNING)],
        ]
        if not await context.push_screen_wait(ConfirmDialog(f"Replay {call.tool}?", intro, "run")):
            return
    await _send_call(context, call.method, call.room, call.tool, arguments, call)


async def edit_and_resend_call(context: DashboardContext, call: CallRecord) -> None:
    if call.method == "resources/read":
        raise UserError("A resource has no arguments to edit. Press R to read it again.")
    initial_arguments = await fetch_arguments(context, call)
    record = context.state.catalog.get_call_target(call)
    if isinstance(record, ItemRecord):
        await _get_prompt(context, record, initial_arguments)
        return
    arguments = await prompt_for_arguments(
        context, f"Resend {call.tool}", record, initial_arguments
    )
    if arguments is not None:
        _reject_masked_values(call.tool, arguments)
        await _send_call(context, call.method, call.room, call.tool, arguments, call)


def copy_definition(context: DashboardContext, record: ToolRecord | ItemRecord) -> None:
    context.post_message(CopyText(json.dumps(record.definition, indent=2), "the definition"))


async def respond_to_input_request(context: DashboardContext, request: InputRequestEvent) -> None:
    """Show a form for a source's input request during a manual call, and send the response."""
    from widgets.form import get_defaults  # see show_form

    params, call = request.params, context.state.calls.get_call(request.call)
    title = f"{call.tool if call else 'The source'} requests input"
    intro: list[Line] = [
        [(truncate_to_width(" ".join(str(params.get("message", "")).split()), 400), DEFAULT_STYLE)]
    ]
    schema = params.get("requestedSchema", {})
    values = await show_form(context, title, intro, schema, get_defaults(schema), "Respond")
    result = {"action": "cancel"} if values is None else {"action": "accept", "content": values}
    await context.hub.send_command(commands.RespondToInputRequest(request.id, result))


async def _get_prompt(
    context: DashboardContext, prompt: ItemRecord, initial_arguments: Json | None
) -> None:
    from widgets.form import build_prompt_schema  # see show_form

    arguments: Json | None = {}
    if prompt.definition.get("arguments"):
        schema = build_prompt_schema(prompt.definition)
        arguments = await show_form(context, prompt.name, [], schema, initial_arguments, "Open")
    if arguments is not None:
        await _send_call(context, "prompts/get", prompt.room, prompt.name, arguments)


def _reject_masked_values(name: str, arguments: Json) -> None:
    if contains_mask([name, arguments]):
        raise UserError(f"History has {MASK} instead of a secret argument. Press e to enter it.")


async def _send_call(
    context: DashboardContext,
    method: str,
    room: str,
    name: str,
    arguments: Json,
    original_call: CallRecord | None = None,
) -> None:
    """Send a call. A replay goes to the tab of `original_call`, or else to a tab of its app."""
    tool = context.state.catalog.get_tool(room, name) if method == "tools/call" else None
    sources = [*filter(None, (original_call.app, original_call.source))] if original_call else []
    tabs = [tab for tab in context.state.list_connected_tabs(room) if tab.id in sources] or [
        tab
        for tab in context.state.list_connected_tabs(room)
        if tab.app in sources or (tool and not sources and tab.id in tool.sources)
    ]
    tab = tabs[0].id if tabs else None
    if len(tabs) > 1 and not (tab := await choose_tab(context, f"Which tab runs {name}?", tabs)):
        return
    params: Json = (
        {"uri": name} if method == "resources/read" else {"name": name, "arguments": arguments}
    )
    command = commands.SubmitCall(params, method, room, tab, sources)
    await context.main_screen.open_view(MonitorView)
    context.main_screen.monitor.follow_newest_call()
    outcome = await context.hub.send_command(command)
    if outcome.code == "confirm-required":
        preview = json.loads(decode_raw(outcome.result)["content"][0]["text"]).get("preview", "")
        warning = [
            [("This call is destructive. Nothing has run yet.", WARNING)],
            *format_paragraph(preview)[:8],
        ]
        if await context.push_screen_wait(ConfirmDialog(f"Confirm {name}?", warning, "run")):
            params["arguments"] = {**arguments, "confirm": True}
            outcome = await context.hub.send_command(command)
    for note in outcome.notes:
        context.show_info(f"{name}: {note}.")
