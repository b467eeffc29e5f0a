"""The HTTP gateway, and bundles for the reference library."""

import asyncio
import json

from app.dashboard.context import DashboardContext
from app.dashboard.dialogs.dialog import ConfirmDialog, KeyChoiceDialog
from app.dashboard.model.state import GatewayCredentials
from relay.protocol.hub import commands
from relay.protocol.hub.records import SourceRecord, Status
from relay.proxies.http.child import run_gateway_process
from widgets.common.desktop_requests import CopyText
from widgets.common.spans import ACCENT, MUTED, Line, format_property
from widgets.status.connection_bar import get_source_name


async def fetch_bundle(context: DashboardContext, source: SourceRecord) -> None:
    from relay.reference.bundles.offers import fetch_offer  # imports tree-sitter

    intro: list[Line] = [
        [((source.reference or {}).get("url", ""), ACCENT)],
        [("Its skills and docs go into the library, where your agents read them.", MUTED)],
    ]
    if await context.push_screen_wait(
        ConfirmDialog(f"Bundle of {get_source_name(source)}", intro, "fetch")
    ):
        context.show_info("Fetching the bundle…")
        bundle = await asyncio.to_thread(fetch_offer, source)
        context.show_info(bundle.format_summary())
        await context.hub.send_command(commands.ReloadConfiguration())


async def start_or_show_gateway(context: DashboardContext, status: Status) -> None:
    if context.gateway_task is None:
        context.gateway_task = asyncio.current_task()
        try:
            await _run_gateway(context)
        finally:
            context.gateway_task, context.state.gateway = None, None
    elif context.state.gateway:
        await _show_gateway(context, context.state.gateway)


async def _run_gateway(context: DashboardContext) -> None:

    context.show_info("Starting the HTTP gateway…")
    async with run_gateway_process(context.state.port) as gateway:
        context.state.gateway = credentials = GatewayCredentials(gateway.url, gateway.token)
        context.clear_notifications()
        context.run_handler(_show_gateway, credentials)
        await gateway.wait_for_exit()


async def _show_gateway(context: DashboardContext, credentials: GatewayCredentials) -> None:
    intro: list[Line] = [
        format_property("Address", (credentials.url, ACCENT)),
        format_property("Token", ("generated at each start; only in the copied config", MUTED)),
        format_property("Until", ("you stop it or quit the dashboard", MUTED)),
    ]
    dialog = KeyChoiceDialog(
        "Serving MCP over HTTP", intro, ("c", "copy a client config"), ("s", "stop")
    )
    match await context.push_screen_wait(dialog):
        case "c":
            headers = {"Authorization": f"Bearer {credentials.token}"}
            entry = {"type": "http", "url": credentials.url, "headers": headers}
            config = json.dumps({"mcpServers": {"tabrelay": entry}}, indent=2)
            context.post_message(CopyText(config, "the config and its token"))
        case "s" if context.gateway_task:
            context.gateway_task.cancel()
            context.show_info("Stopped serving HTTP.")
