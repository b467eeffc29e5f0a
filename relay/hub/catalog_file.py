"""Synchronizes catalog.json with the core. If it is lost, no tool's annotations are trusted."""

import os
import zlib
from functools import partial

from relay.core.relay import Relay
from relay.hub.host import HubHost
from relay.storage import catalog_cache, json_files
from relay.util.errors import UserError

_LOAD_TOPIC, _SAVE_TOPIC = "catalog load", "catalog save"


class CatalogFile:
    def __init__(self, relay: Relay, host: HubHost) -> None:
        self._host, self._config, self._health = host, relay.config, relay.health
        self._sources, self._baselines = relay.sources, relay.baselines
        self._path = catalog_cache.get_catalog_path(relay.config.port)
        # Set if the file could not be read but may be intact, so that it must not be replaced.
        self._read_error = ""
        self._is_saving = self._has_save_failed = False
        self._saved_checksum = 0

    def load(self) -> None:
        try:
            catalog_cache.restore_catalog(self._config, self._sources, self._baselines)
        except json_files.DamagedFileError as error:
            backup_note = json_files.back_up_damaged(self._path)
            self._baselines.loss_cause = f"{error.summary} {backup_note}"
        except UserError as error:
            self._baselines.loss_cause = self._read_error = str(error)
        self._report_loss()

    def discard_changes(self) -> None:
        """Loading changes the core too, but only the loss of the file needs to be saved."""
        if not self._baselines.loss_cause:
            self._host.consume_change("catalog_cache")

    def retry_failed_save(self) -> None:
        if self._read_error and not os.path.lexists(self._path):
            self._read_error, self._has_save_failed = "", True
        if self._has_save_failed:
            self._host.mark_changed("catalog_cache")

    def save_in_background(self) -> None:
        if not self._is_saving and (data := self._encode_if_changed()):
            self._is_saving = True
            save = partial(json_files.save_file, self._path, data)
            self._host.run_in_thread(save, self._on_saved)

    def close(self) -> None:
        self.retry_failed_save()
        if data := self._encode_if_changed():
            try:
                json_files.save_file(self._path, data)
            except UserError as error:
                self._on_saved(error)

    def _encode_if_changed(self) -> bytes | None:
        if not self._host.consume_change("catalog_cache"):
            return None
        self._report_loss()
        if self._read_error:
            return None
        data = catalog_cache.encode_catalog(self._sources, self._baselines)
        previous_checksum, self._saved_checksum = self._saved_checksum, zlib.crc32(data)
        return data if self._has_save_failed or previous_checksum != self._saved_checksum else None

    def _on_saved(self, error: Exception | None) -> None:
        self._is_saving, self._has_save_failed = False, error is not None
        self._health.set_error(_SAVE_TOPIC, f"{error} tabrelay keeps trying." if error else None)

    def _report_loss(self) -> None:
        sentences = []
        if cause := self._baselines.loss_cause:
            sentences.append(
                f"{cause} The tools' previous definitions are unknown, so a tool that no rule or"
                " profile describes counts as destructive. Check `tabrelay tools`, then run"
                " `tabrelay accept --all`."
            )
        if self._read_error:
            sentences.append(
                f"{self._path} is not updated until you repair it and restart the hub."
            )
        self._health.set_error(_LOAD_TOPIC, " ".join(sentences) or None)
