"""Texts for the model and the user: the handshake's instructions, the next step, and errors.

A method that takes `client` writes for the model. Given None, it writes for the user.
"""

from relay.core.model.client import Client
from relay.core.model.hub_state import HubHealth
from relay.core.model.source import Source
from relay.core.pairing.authorization import Pairing
from relay.core.registry.catalog import Catalog
from relay.core.registry.clients import ClientRegistry
from relay.core.registry.sources import SourceRegistry
from relay.core.routing.pairing_links import PairingLinks
from relay.protocol.jsonrpc import Json
from relay.protocol.relay_errors import RelayError
from relay.protocol.rooms import Scope
from relay.util.origins import is_loopback_origin
from relay.util.similarity import find_similar_names
from relay.util.text import join_truncated, truncate_text

_SUGGESTION_COUNT = 3
_SUGGESTION_SIMILARITY = 0.6
_TRUNCATION_NOTE = " [tabrelay: truncated; relay_status has the rest]"


class Guidance:
    def __init__(
        self,
        health: HubHealth,
        sources: SourceRegistry,
        clients: ClientRegistry,
        pairing: Pairing,
        links: PairingLinks,
    ) -> None:
        self._health, self._sources, self._clients = health, sources, clients
        self._pairing, self._links = pairing, links

    def create_instructions(self, client: Client) -> str:
        sources = self._sources.get_catalog(client.scope).sources
        link, non_tabs = self._links.create_link(client), [s for s in sources if not s.is_tab]
        targets = []
        if link or not non_tabs or len(non_tabs) < len(sources):
            targets.append("a web app in the user's browser")
        if non_tabs:
            targets.append(f"the tools of {join_truncated(', ', (s.title for s in non_tabs), 5)}")
        sentences = [
            f"tabrelay connects you to {' and '.join(targets)}. The user can watch each call."
        ]
        if not self._health.is_listening:
            sentences.append(f"No tab can pair now. Tell the user: {self._health.port_error}")
        elif step := self._describe_pairing(client, link):
            sentences.append(f"If no tab is paired: {step}")
        sentences.append(
            "relay_status says what is connected. Tools can change: if one is missing from your"
            " list, find it with relay_list_tools and run it with relay_call. After still-running"
            " or outcome-unknown, use relay_result instead of repeating the call."
        )
        max_length = client.profile.instructions_length
        return _append_source_instructions(" ".join(sentences), non_tabs, max_length)

    def describe_next_step(self, client: Client | None) -> str:
        if not self._health.is_listening:
            return self._health.port_error
        connected = [source for source in self._list_sources(client) if source.is_connected]
        tabs = [source for source in connected if source.is_tab]
        if tabs and all(tab.state == "unresponsive" for tab in tabs):
            return _format_action(client, "bring the tab to the front: it has stopped responding.")
        steps = [] if tabs else self._list_setup_steps(client, self._links.create_link(client))
        if connected:
            steps.insert(0, self._describe_usage(client, "app" if tabs else "tools"))
        return " ".join(steps)

    def create_no_tab_error(self, client: Client, closed_tab: Source | None) -> RelayError:
        if not self._health.is_listening:
            return RelayError("no-tab", f"Not sent. Tell the user: {self._health.port_error}")
        link = self._links.create_link(client, closed_tab)
        steps = self._list_setup_steps(client, link)
        steps = steps or [_format_action(client, "open the app again.")]
        cause = "no tab is paired" if link or closed_tab else "no source has this tool"
        return RelayError("no-tab", " ".join([f"Not sent: {cause}.", *steps]), link=link)

    def describe_unknown_tool(self, client: Client, name: str) -> str:
        catalog = self._sources.get_catalog(client.scope)
        similar = find_similar_names(name, catalog.tools, _SUGGESTION_COUNT, _SUGGESTION_SIMILARITY)
        list_command = "`tabrelay tools`" if client.is_interactive else "relay_list_tools"
        sentences = [f"Unknown tool: {name}."]
        if similar:
            sentences.append(f"Similar names: {', '.join(similar)}.")
        sentences.append(f"{list_command} lists those that exist now.")
        if not catalog.has_tab and not similar:
            sentences += self._list_setup_steps(client, self._links.create_link(client))
        return " ".join(sentences)

    def _list_sources(self, client: Client | None) -> list[Source]:
        return self._sources.list_in_scope(client.scope if client else Scope())

    def _describe_usage(self, client: Client | None, subject: str) -> str:
        if client:
            return (
                "Call the tools. If one is missing from your list, use relay_list_tools and"
                " relay_call."
            )
        if any(not other.is_interactive for other in self._clients.by_id.values()):
            return f"Ask your agent to use the {subject}."
        return "Start your MCP client. `tabrelay install CLIENT` registers tabrelay with it."

    def _list_setup_steps(self, client: Client | None, link: str) -> list[str]:
        """What the user must do to connect their sources, when no tab is paired."""
        sources = self._list_sources(client)
        steps = [
            f"The server {source.title} is not running. {source.detail}"
            for source in sources
            if source.is_server and not source.is_connected
        ]
        if step := self._describe_pairing(client, link):
            steps.append(step)
        elif not steps and not any(source.is_connected for source in sources):
            steps.append(_format_action(client, "open the app's page in a browser."))
        return steps

    def _describe_pairing(self, client: Client | None, link: str) -> str:
        steps = []
        if origins := self._pairing.list_pending_origins():
            # Any site can request pairing, so the model is told only a loopback origin.
            origin = origins[-1] if is_loopback_origin(origins[-1]) or client is None else None
            command = f", or run `tabrelay allow {origin}`" if origin else ""
            action = f"allow it in tabrelay's dashboard{command}, if it is trusted."
            steps.append(f"{'The site ' + origin if origin else 'A site'} is requesting to pair.")
            steps.append(_format_action(client, action))
        if link:
            steps.append(_format_action(client, f"open {link} in a browser."))
        if link and client and client.room and "room=" not in link:
            steps.append(
                f"They then move the tab to the room {client.room} in tabrelay's dashboard."
            )
        return " ".join(steps)


def describe_tabs(tabs: list[Source], client: Client | None = None) -> list[Json]:
    """The tabs as the model sees them. Those to which `client` is bound are marked."""
    return [
        {
            "tab": tab.id,
            "origin": tab.app,
            "title": truncate_text(tab.title, 120),
            "state": tab.state,
            **({} if tab.page.is_visible is None else {"visible": tab.page.is_visible}),
            **({"instructions": tab.instructions} if tab.instructions else {}),
            **({"yours": True} if client and tab.id in client.tab_ids.values() else {}),
        }
        for tab in tabs
        if tab.state != "remembered"
    ]


def describe_collisions(catalog: Catalog, app: str | None = None) -> list[str]:
    """The name collisions that the user has not resolved; with `app`, only those of that app."""
    renames_by_apps: dict[tuple[str, str], list[str]] = {}
    for entry, winner in catalog.collisions:
        if winner.app not in catalog.preferred_apps and app in (None, entry.app, winner.app):
            renames = renames_by_apps.setdefault((entry.app, winner.app), [])
            renames.append(f"{entry.original_name} as {entry.name}")
    return [
        f"Name collision: {renamed_app} and {winning_app} offer the same names, so {renamed_app}"
        f" lists {join_truncated(', ', renames, 3)}. To choose which keeps them, set"
        f' `prefer = true` under [sources."{renamed_app}"] or [sources."{winning_app}"] in'
        " config.toml."
        for (renamed_app, winning_app), renames in renames_by_apps.items()
    ]


def _append_source_instructions(text: str, sources: list[Source], max_length: int | None) -> str:
    """Within `max_length`, short instructions stay complete and long ones share the remainder."""
    sections = [
        f"\n\nInstructions from {s.title}:\n{s.instructions}" for s in sources if s.instructions
    ]
    for index, section in enumerate(sorted(sections, key=len)):
        share = max_length and max(max_length - len(text), 0) // (len(sections) - index)
        if share is not None and len(section) > share:
            section = section[: max(share - len(_TRUNCATION_NOTE), 0)] + _TRUNCATION_NOTE
        text += section
    return text


def _format_action(client: Client | None, action: str) -> str:
    """An action that the user is to take, as a sentence for the model or for the user."""
    is_model = client is not None and not client.is_interactive
    return f"Ask the user to {action}" if is_model else action[0].upper() + action[1:]
