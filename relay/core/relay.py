"""Creates the core's components, connects their signals, and runs operations that span several."""

from relay.config.app_profile import AppProfile
from relay.config.settings import Settings
from relay.core.calls.approvals import Approvals
from relay.core.calls.arguments import ArgumentReader
from relay.core.calls.call_table import CallTable
from relay.core.calls.dispatcher import Dispatcher
from relay.core.calls.finisher import CallFinisher
from relay.core.calls.input_requests import InputRequests
from relay.core.calls.prompts import CallPrompts
from relay.core.calls.responder import Responder
from relay.core.calls.result_store import MAX_RETAINED_CALLS, ResultStore
from relay.core.calls.result_waiters import ResultWaiters
from relay.core.calls.roots import Roots
from relay.core.calls.timeouts import CallTimeouts
from relay.core.model.client import Client
from relay.core.model.host import Host
from relay.core.model.hub_state import HubConfig, HubHealth, IdGenerator
from relay.core.model.source import Source
from relay.core.pairing.authorization import Pairing
from relay.core.pairing.tab_overrides import TabOverrides
from relay.core.policy.baselines import ToolBaselines
from relay.core.policy.confirmation import ConfirmationPolicy
from relay.core.policy.consent import Consent
from relay.core.policy.evaluation import Policy
from relay.core.policy.rules import RuleSet
from relay.core.registry.clients import ClientRegistry
from relay.core.registry.sources import SourceRegistry
from relay.core.routing.affinity import TabAffinity
from relay.core.routing.guidance import Guidance
from relay.core.routing.pairing_links import PairingLinks
from relay.core.routing.router import Router
from relay.core.routing.tool_lists import ToolLists
from relay.core.services.builtin_tools import BuiltinSource
from relay.core.services.completions import Completions
from relay.core.services.subscriptions import Subscriptions


class Relay:
    """No component holds a reference to this object. Only `hub`, `sessions` and `sources` do."""

    def __init__(
        self,
        host: Host,
        port: int,
        app_profiles: dict[str, AppProfile],
        max_retained_calls: int = MAX_RETAINED_CALLS,
    ) -> None:
        self.host = host
        self.config = config = HubConfig(port, app_profiles)
        self.health = health = HubHealth(host)
        self.ids = ids = IdGenerator(host.wall_time())

        self.clients = clients = ClientRegistry(host)
        self.sources = sources = SourceRegistry(host, config, clients)

        self.pairing = pairing = Pairing(host, config, clients)
        self.tab_overrides = TabOverrides(host)
        self.baselines = ToolBaselines()
        self.rules = rules = RuleSet(config, sources, self.baselines)
        self.consent = consent = Consent(host, config, sources)
        self.confirmation = confirmation = ConfirmationPolicy(host.now, config, rules)
        self.policy = policy = Policy(config, rules, consent, confirmation)

        self.links = links = PairingLinks(config, health, sources, clients, pairing)
        self.guidance = guidance = Guidance(health, sources, clients, pairing, links)
        self.affinity = affinity = TabAffinity(host, sources, guidance)
        self.tool_lists = tool_lists = ToolLists(config, sources, rules, policy)

        self.calls = calls = CallTable(host, ids)
        self.results = results = ResultStore(host, config, calls, max_retained_calls)
        responder = Responder(host, results)
        self.finisher = finisher = CallFinisher(host, sources, calls, results, responder)
        self._waiters = waiters = ResultWaiters(config, results, finisher)
        builtin_source = BuiltinSource(
            config=config, health=health, sources=sources, rules=rules, consent=consent,
            policy=policy, links=links, guidance=guidance, tool_lists=tool_lists, calls=calls,
            finisher=finisher, waiters=waiters,
        )  # fmt: skip
        self.router = router = Router(
            host, config, sources, tool_lists, affinity, guidance, builtin_source
        )
        arguments = ArgumentReader(config, sources, rules, builtin_source)
        self._input_requests = input_requests = InputRequests(
            host, calls, results, responder, finisher, waiters, confirmation.continuation_grants
        )
        self.roots = roots = Roots(host, sources, clients, calls, input_requests)
        self._prompts = prompts = CallPrompts(ids, confirmation, calls)
        self.approvals = approvals = Approvals(
            config, rules, confirmation, calls, finisher, arguments, input_requests
        )
        self.dispatcher = dispatcher = Dispatcher(
            config=config, ids=ids, calls=calls, arguments=arguments, router=router, policy=policy,
            consent=consent, prompts=prompts, approvals=approvals, roots=roots,
            input_requests=input_requests, results=results, finisher=finisher,
        )  # fmt: skip
        self._timeouts = CallTimeouts(config, router, calls, results, finisher, prompts, dispatcher)

        self.subscriptions = Subscriptions(sources, clients, policy)
        self.completions = Completions(host, ids, sources, policy, affinity)
        self._connect_signals()

    def detach_client(self, client: Client) -> None:
        if self.clients.remove_client(client):
            self.finisher.cancel_calls_of_client(client)
            self.subscriptions.update_sources()

    def apply_settings(self, settings: Settings) -> None:
        has_changed = settings != self.config.settings or self.config.settings_error
        self.config.settings, self.config.settings_error = settings, None
        if has_changed:
            self.refresh_policy()

    def refresh_policy(self) -> None:
        """Rebuild the tool lists and evaluate waiting calls again, after a change of policy."""
        self.rules.invalidate_tool_policies(self.sources.by_id.values())
        self.sources.invalidate_catalogs(None, "tools")

    def set_read_only(self, is_on: bool) -> None:
        if is_on != self.policy.is_read_only:
            self.policy.is_read_only = is_on
            self.host.log_event("", f"Read-only is {'on' if is_on else 'off'}.")
            self.host.mark_changed("overrides")
            self.sources.invalidate_catalogs(None, "tools")

    def set_consent(self, name: str, group: str, is_on: bool) -> int:
        """Return the number of known sources that `name` matches."""
        source_count = self.consent.set_switch(name, group, is_on)
        self.dispatcher.retry_waiting_calls()
        return source_count

    def set_dashboard_open(self, is_open: bool) -> None:
        self.confirmation.is_dashboard_open = is_open
        self.dispatcher.retry_waiting_calls()

    def accept_tools(self, app: str, name: str | None = None) -> None:
        """Accept the present definition of the tool `name`, or of all the app's tools."""
        self.baselines.accept_tools(self.sources.list_by_app(app), name)
        self.refresh_policy()

    def accept_all_tools(self) -> None:
        self.baselines.clear_loss()
        self.baselines.accept_tools(list(self.sources.by_id.values()))
        self.refresh_policy()

    def assign_tab(self, client: Client, tab: Source) -> None:
        self.affinity.bind_tab(client, tab)
        self.dispatcher.retry_waiting_calls()

    def move_tab(self, tab: Source, room: str) -> None:
        self.tab_overrides.set_room(tab, room)
        self.sources.set_room(tab, room)

    def remove_revoked_tabs(self) -> None:
        for source in list(self.sources.by_id.values()):
            socket_origin = source.app.rpartition(" ")[2]
            if source.is_tab and self.pairing.was_revoked_after(socket_origin, source.connected_at):
                self.sources.remove_source(source)
                self.baselines.by_app.pop(source.app, None)

    def cancel_calls_of_tokens(self, token_ids: set[str]) -> None:
        """Cancel the open calls of revoked tokens, also those that returned `still-running`."""
        for call in list(self.calls.open.values()):
            if call.client.token_id in token_ids:
                self.finisher.cancel(call, "Its token was revoked.")

    def finish_open_calls(self) -> None:
        """The hub is stopping."""
        for call in list(self.calls.waiting.values()):
            self.finisher.cancel(call, "tabrelay's hub stopped.")
        for call in list(self.calls.open.values()):
            self.finisher.finish_as_unknown(call, "tabrelay's hub stopped")

    def tick(self) -> None:
        """Call about ten times a second."""
        now = self.host.now()
        self.sources.tick(now)
        self._waiters.tick(now)
        self.results.tick(now)
        self._timeouts.tick(now)
        self._input_requests.tick()
        self.roots.update()
        self.completions.tick(now)
        self.pairing.tick()

    def _connect_signals(self) -> None:
        """Subscribers run in this order."""
        sources, dispatcher = self.sources, self.dispatcher
        sources.tab_opened.subscribe(self.consent.inherit_switches)
        sources.tools_listed.subscribe(self.rules.record_baselines)
        sources.identities_changed.subscribe(self.rules.invalidate_tool_policies)
        sources.catalog_changed.subscribe(self.rules.invalidate_warnings)
        sources.catalog_changed.subscribe(dispatcher.retry_waiting_calls)
        sources.catalog_changed.subscribe(self.subscriptions.update_sources)
        self.results.tracked_call_finished.subscribe(self._waiters.on_call_finished)
        self._prompts.call_ready.subscribe(dispatcher.dispatch)
        self.approvals.call_ready.subscribe(dispatcher.dispatch)
        self._input_requests.call_ready.subscribe(dispatcher.dispatch)
        self.roots.wait_may_have_ended.subscribe(dispatcher.retry_waiting_calls)
