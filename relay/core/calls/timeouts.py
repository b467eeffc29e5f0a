"""Applies the timeouts of open calls, once a tick."""

from relay.core.calls.call_table import CallTable
from relay.core.calls.dispatcher import Dispatcher
from relay.core.calls.finisher import CallFinisher
from relay.core.calls.prompts import CallPrompts
from relay.core.calls.responder import create_still_running_error, send_relay_error
from relay.core.calls.result_store import SLOW_CALL_SECONDS, ResultStore
from relay.core.model.call import Call
from relay.core.model.hub_state import HubConfig
from relay.core.routing.router import Router
from relay.protocol.relay_errors import RelayError


class CallTimeouts:
    def __init__(
        self,
        config: HubConfig,
        router: Router,
        calls: CallTable,
        results: ResultStore,
        finisher: CallFinisher,
        prompts: CallPrompts,
        dispatcher: Dispatcher,
    ) -> None:
        self._config, self._router, self._calls, self._results = config, router, calls, results
        self._finisher, self._prompts, self._dispatcher = finisher, prompts, dispatcher

    def tick(self, now: float) -> None:
        for call in list(self._calls.open.values()):
            if call.outcome is None:
                self._apply_timeouts(call, now)

    def _apply_timeouts(self, call: Call, now: float) -> None:
        if call.state == "running" and now - call.started_at >= SLOW_CALL_SECONDS:
            self._results.archive_slow_call(call)
        detach_at = call.request_received_at + self._config.get_detach_timeout(call.client.profile)
        if call.deadline and now >= call.deadline:
            self._expire_call(call)
        elif call.client_request and now >= detach_at:
            is_stalled = call.source and call.source.state == "unresponsive"
            if not call.client.is_interactive or is_stalled:
                self._detach_call(call)
        elif call.state == "running" and not call.client_request and not call.deadline:
            call.deadline = now + self._config.settings.calls.keep_results
        elif call.state == "queued" and call.source is None:
            # Its route may depend on the time, while it waits for a tab or a tool list.
            self._dispatcher.dispatch(call)

    def _detach_call(self, call: Call) -> None:
        """Respond before the client's own timeout, and let the call continue."""
        self._results.track_detached_call(call)
        send_relay_error(call, create_still_running_error(call))

    def _expire_call(self, call: Call) -> None:
        if call.state == "held":
            message = "The approval of this call timed out, so it did not run. Ask the user."
            self._finisher.reject(call, RelayError("denied", message))
        elif call.state == "running":
            self._finisher.cancel(call, "No client requested its result in time.")
        elif call.prompt and call.prompt.preview_request_id:
            self._prompts.skip_preview(call)
        else:
            self._finisher.reject(call, self._router.create_missing_source_error(call))
