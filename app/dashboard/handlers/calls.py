"""Actions on the selected call."""

from app.dashboard.context import DashboardContext
from app.dashboard.dialogs.dialog import ConfirmDialog
from app.dashboard.dialogs.diff import DiffDialog
from app.dashboard.handlers.manual_calls import fetch_arguments
from app.dashboard.model.shell import format_call_command
from relay.protocol.hub import commands
from relay.protocol.hub.records import RAW_NULL, CallRecord, Status
from relay.protocol.jsonrpc import decode_raw
from relay.util.errors import UserError
from relay.util.secrets import MASK, Masker
from widgets.common import units
from widgets.common.desktop_requests import CopyText
from widgets.common.spans import DEFAULT_STYLE, ERROR, SUCCESS, Line, truncate_to_width
from widgets.details import CallDetails


async def cancel_call(context: DashboardContext, call: CallRecord) -> None:
    await context.hub.send_command(commands.CancelCall(call.id))


def show_next_tab(context: DashboardContext, details: CallDetails) -> None:
    details.action_switch_tab(1)


def show_previous_tab(context: DashboardContext, details: CallDetails) -> None:
    details.action_switch_tab(-1)


def copy_details(context: DashboardContext, details: CallDetails) -> None:
    details.action_copy()


def toggle_call_mark(context: DashboardContext, call: CallRecord) -> None:
    rows = context.main_screen.monitor.calls.rows
    rows.marked_call = None if rows.marked_call == call else call
    if rows.marked_call:
        context.show_info("Marked. Select another call and press = to compare their results.")


async def compare_results(context: DashboardContext, call: CallRecord) -> None:

    marked_call = context.main_screen.monitor.calls.rows.marked_call
    baseline_call = (
        marked_call
        if marked_call and marked_call.id != call.id
        else context.state.calls.find_previous_call(call)
    )
    if baseline_call is None:
        raise UserError(f"{call.tool} has no earlier result. Mark a call with space, then press =.")
    intro: list[Line] = []
    responses = []
    for sign, style, compared_call in zip(
        "-+",
        (ERROR, SUCCESS),
        sorted((baseline_call, call), key=lambda record: record.id),
        strict=True,
    ):
        body = await context.hub.fetch_body(compared_call)
        if body is None:
            raise UserError(f"The result of that {compared_call.tool} call was not stored.")
        timestamp = units.format_timestamp(compared_call.started, context.state.clock())
        intro.append(
            [
                (f"{sign} {timestamp} ", style),
                (
                    truncate_to_width(f"{compared_call.tool} {compared_call.preview}", 58),
                    DEFAULT_STYLE,
                ),
            ]
        )
        responses.append(body.error if body.result == RAW_NULL else body.result)
    context.push_screen(DiffDialog("Result comparison", intro, responses[0], responses[1]))


async def copy_command(context: DashboardContext, call: CallRecord) -> None:
    body = await context.hub.fetch_body(call)
    masker = Masker((body and decode_raw(body.secret_names)) or ())
    arguments = masker.mask_value(await fetch_arguments(context, call), call.tool)
    line = format_call_command(context.state.port, call.room, call.tool, arguments)
    context.post_message(
        CopyText(
            line, f"the command, with {MASK} for its secrets" if MASK in line else "the command"
        )
    )


async def clear_history(context: DashboardContext, status: Status) -> None:
    intro: list[Line] = [
        [("Every stored call is deleted, with its arguments and result.", DEFAULT_STYLE)]
    ]
    if await context.push_screen_wait(ConfirmDialog("Clear history?", intro, "clear")):
        await context.hub.send_command(commands.ClearHistory())
        context.state.calls.clear()
