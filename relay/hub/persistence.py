"""Synchronizes the core with its files: settings, trust, overrides and the catalog cache."""

import asyncio
from collections.abc import Callable
from functools import partial

from relay.config.settings import HistorySettings, Settings
from relay.core.policy.rule_request import RuleRequest
from relay.core.relay import Relay
from relay.hub.catalog_file import CatalogFile
from relay.hub.host import HubHost
from relay.hub.overrides_file import OverridesFile
from relay.hub.providers import PROVIDER_FACTORIES, SourceProviders
from relay.storage import tokens
from relay.storage.config_file import CONFIG_FILE, load_settings
from relay.storage.trust import TRUST_FILE, load_trust
from relay.util.errors import UserError
from relay.util.paths import read_file_stamp

FileStamp = tuple[int, ...]
# The interval at which a failed read or save is retried.
RETRY_SECONDS = 1.0


class Persistence:
    def __init__(self, relay: Relay, host: HubHost, on_reloaded: Callable[[], None]) -> None:
        self._relay, self._host, self._on_reloaded = relay, host, on_reloaded
        self.providers = providers = SourceProviders(relay)
        self._loaders: dict[str, Callable[[], None]] = {
            CONFIG_FILE: self._load_settings,
            TRUST_FILE: self._load_trust,
            tokens.TOKENS_FILE: self.cancel_revoked_calls,
            **{name: partial(providers.reload_provider, name) for name in PROVIDER_FACTORIES},
        }
        self._loaded_stamps: dict[str, FileStamp] = {}
        self._previous_tick_stamps: dict[str, FileStamp] = {}
        self._has_settings = False
        self._retry_at = 0.0
        self._overrides = OverridesFile(relay, host)
        self._catalog = CatalogFile(relay, host)
        host.change_callbacks["overrides"] = self._overrides.synchronize
        relay.approvals.save_rules = self._save_rules_in_background

    def load_files(self) -> None:
        relay = self._relay
        # Until trust.json has been read, any origin may be one that was revoked.
        profiles = relay.config.app_profiles.values()
        origins = (origin for profile in profiles for origin in profile.origins)
        relay.pairing.trust.revoked = dict.fromkeys(origins, 0.0)
        self._overrides.load()
        self._catalog.load()
        self.reload_files()
        for source in list(relay.sources.by_id.values()):
            if not source.is_tab and source.state == "remembered":
                relay.sources.remove_source(source)
        self._catalog.discard_changes()

    def reload_files(self, *names: str) -> None:
        """Read the files `names`, or all of them. An error is shown in the status."""
        for name in names or self._loaders:
            self._loaded_stamps[name] = read_file_stamp(name)
            try:
                self._loaders[name]()
            except UserError as error:
                self._relay.health.set_error(name, str(error))
            else:
                self._relay.health.set_error(name, None)
        self._on_reloaded()

    async def edit_file(self, name: str, edit: Callable[[], object]) -> None:
        """Run `edit`, which changes the file `name`, and then reload that file."""
        outcomes: asyncio.Queue[object] = asyncio.Queue()
        self._host.edit_file(edit, outcomes.put_nowait)
        if isinstance(outcome := await outcomes.get(), Exception):
            raise outcome
        self.reload_files(name)

    async def save_rules(self, request: RuleRequest) -> None:
        from relay.storage import config_edit  # imports tomlkit

        await self.edit_file(CONFIG_FILE, partial(config_edit.add_approval_rules, request))

    def set_read_only(self, is_on: bool) -> None:
        self._overrides.set_read_only(is_on)
        self.save_overrides()

    def save_overrides(self) -> None:
        """Raise `UserError` if they cannot be saved. They apply regardless."""
        self._overrides.synchronize()
        if self._overrides.save_error:
            raise UserError(self._overrides.save_error)

    def cancel_revoked_calls(self) -> None:
        if token_ids := {call.client.token_id for call in self._relay.calls.open.values()} - {""}:
            self._relay.cancel_calls_of_tokens(tokens.find_revoked_token_ids(token_ids))

    def tick(self) -> None:
        if is_retry_due := (now := self._host.now()) >= self._retry_at:
            self._retry_at = now + RETRY_SECONDS
            self._overrides.synchronize()
            self._catalog.retry_failed_save()
        for name in self._loaders:
            stamp = read_file_stamp(name)
            # A read may have failed for a transient cause, such as a lack of file descriptors.
            has_failed = name in (CONFIG_FILE, TRUST_FILE) and name in self._relay.health.errors
            is_stale = stamp != self._loaded_stamps[name] or (has_failed and is_retry_due)
            # An editor may truncate a file before it writes it, so the stamp must be stable.
            if is_stale and stamp == self._previous_tick_stamps.get(name, ()):
                self.reload_files(name)
            self._previous_tick_stamps[name] = stamp
        self._catalog.save_in_background()

    def close(self) -> None:
        self._overrides.synchronize()
        self._catalog.close()

    def _save_rules_in_background(self, request: RuleRequest, on_done: Callable[[], None]) -> None:
        def on_saved(task: asyncio.Task[None]) -> None:
            error = task.exception()
            message = f"An approval was not saved as a rule: {error}" if error else None
            self._relay.health.set_error("rules", message)
            on_done()

        asyncio.create_task(self.save_rules(request)).add_done_callback(on_saved)

    def _load_settings(self) -> None:
        try:
            self._relay.apply_settings(load_settings())
        except UserError as error:
            if self._has_settings:
                raise UserError(f"{error} The previous settings still apply.") from None
            config = self._relay.config
            config.settings_error = str(error)
            # The file may turn history off or raise its limits, so nothing is recorded or pruned.
            config.settings = Settings(history=HistorySettings(enabled=False))
            raise UserError(f"{error} No call runs until that is fixed.") from None
        self._has_settings = True

    def _load_trust(self) -> None:
        self._relay.pairing.trust = load_trust()
        self._host.mark_changed("status")
