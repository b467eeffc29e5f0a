"""Pairing links, trust, rooms and tab assignment."""

from app.dashboard.context import DashboardContext
from app.dashboard.dialogs.choice import Choice, ChoiceDialog
from app.dashboard.dialogs.dialog import ConfirmDialog, PromptDialog
from app.dashboard.views.monitor import MonitorView
from app.dashboard.views.view import DashboardView
from relay.protocol.hub import commands
from relay.protocol.hub.records import ClientRecord, RejectedOriginRecord, SourceRecord, Status
from relay.util.errors import UserError
from widgets.common.desktop_requests import CopyText, OpenLink
from widgets.common.spans import ACCENT, MUTED, Line
from widgets.lists.connection_list import TrustedOrigin
from widgets.status.connection_bar import get_source_name


async def show_guide(context: DashboardContext, view: DashboardView) -> None:
    monitor = context.main_screen.monitor
    monitor.is_guide_pinned = view is not monitor or not monitor.is_guide_pinned
    await context.main_screen.open_view(MonitorView)


async def open_link(context: DashboardContext, status: Status) -> None:
    context.post_message(OpenLink(await context.hub.send_command(commands.CreateLink())))


async def copy_link(context: DashboardContext, status: Status) -> None:
    context.post_message(
        CopyText(await context.hub.send_command(commands.CreateLink()), "the pairing link")
    )


async def create_custom_link(context: DashboardContext, status: Status) -> None:
    intro: list[Line] = [
        [("The page's URL, optionally followed by a space and a room.", MUTED)],
        [("The link pairs one tab, once, even if its site is not trusted.", MUTED)],
    ]
    text = await context.push_screen_wait(
        PromptDialog("Link for another app", intro, "http://localhost:3000/", "create")
    )
    if not text:
        return
    url, _, room = text.partition(" ")
    link = await context.hub.send_command(commands.CreateLink(url, room.strip()))
    context.post_message(CopyText(link, "the pairing link"))
    if await context.push_screen_wait(ConfirmDialog("Pairing link", [[(link, ACCENT)]], "open")):
        context.post_message(OpenLink(link))


def copy_config(context: DashboardContext, view: DashboardView) -> None:
    context.post_message(CopyText(context.main_screen.monitor.client_config, "the client config"))


def copy_to_agent(context: DashboardContext, status: Status) -> None:
    """Copy instructions for an agent. The link has no pairing code, because a model reads it."""
    config = context.main_screen.monitor.client_config
    message = (
        "Use the MCP server `tabrelay` to work in the app that is open in my browser.\n"
        f"If you do not have its tools, add it with this config:\n{config}\n"
        f"Call `relay_status` first. Expect version {status.version} and catalog hash "
        f"{status.catalog_hash} ({status.tools} tools); tell me if they differ.\n"
        + (f"If it reports no tab, ask me to open {status.link}\n" if status.link else "")
        + "`relay_list_tools` and `relay_call` reach any tool that is missing from your list."
    )
    context.post_message(CopyText(message, "the message for your agent"))


async def trust_peer(context: DashboardContext, peer: RejectedOriginRecord | SourceRecord) -> None:
    if isinstance(peer, SourceRecord):
        await context.hub.send_command(commands.ApproveTab(peer.id))
    else:
        await context.hub.send_command(commands.AllowOrigin(peer.origin))
        context.show_info(f"Trusted {peer.origin}. Its tab pairs within a few seconds.")


def ignore_peer(context: DashboardContext, peer: RejectedOriginRecord | SourceRecord) -> None:
    context.state.ignored_peers.add(peer.id if isinstance(peer, SourceRecord) else peer.origin)


async def revoke_origin(context: DashboardContext, trusted_origin: TrustedOrigin) -> None:
    await context.hub.send_command(commands.RevokeOrigin(trusted_origin.origin))
    # Its tabs keep reconnecting, and the user has just rejected them.
    context.state.ignored_peers.add(trusted_origin.origin)
    context.show_info(f"{trusted_origin.origin} is no longer trusted.")


async def unpair_tab(context: DashboardContext, tab: SourceRecord) -> None:
    # A page that reconnects automatically would immediately request pairing again.
    context.state.ignored_peers.add(tab.id)
    await context.hub.send_command(commands.UnpairTab(tab.id))
    context.show_info(f"Unpaired {get_source_name(tab)}.")


async def move_tab(context: DashboardContext, tab: SourceRecord) -> None:
    rooms = context.state.rooms
    intro: list[Line] = [[("Only clients in the same room see its tools.", MUTED)]]
    if rooms:
        intro.append([(f"Rooms in use: {', '.join(rooms[:12])}", MUTED)])
    dialog = PromptDialog(
        f"Move {get_source_name(tab)}", intro, "Room name, or empty for the default room", "move"
    )
    if (room := await context.push_screen_wait(dialog)) is not None:
        await context.hub.send_command(commands.MoveTab(tab.id, room))


async def assign_tab(context: DashboardContext, client: ClientRecord) -> None:
    if not (tabs := context.state.list_connected_tabs(client.room)):
        raise UserError("The client's room has no tab. Pair one, or move one there with M.")
    if tab := await choose_tab(context, f"Assign a tab to {client.name}", tabs):
        await context.hub.send_command(commands.AssignTab(client.id, tab))


async def choose_tab(context: DashboardContext, title: str, tabs: list[SourceRecord]) -> str | None:
    choices = [Choice(tab.id, get_source_name(tab), f"{tab.app} · {tab.id}") for tab in tabs]
    return await context.push_screen_wait(ChoiceDialog(title, choices))
