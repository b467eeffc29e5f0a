"""Fetches a source's lists page by page, and retries a list that fails."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from relay.core.model.request import ResponseCallback
from relay.protocol import jsonrpc, limits
from relay.protocol.constants import LIST_KINDS
from relay.protocol.jsonrpc import Json

# The timeout and the retry delay double with each consecutive failure.
PAGE_TIMEOUT_SECONDS = 30.0
FIRST_RETRY_SECONDS = 0.25
MAX_RETRY_SECONDS = 60.0
_MAX_PAGES = limits.MAX_TOOLS_PER_SOURCE + 1

# Takes a method, its params and a callback, and returns the request's id.
RequestSender = Callable[[str, Json, ResponseCallback], int]
# Takes the kind of list, the entries that arrived, and an error or "".
ListCallback = Callable[[str, list[Any], str], None]


class _ListFetch:
    def __init__(self) -> None:
        self.entries: list[Any] = []
        self.cursors: set[bytes] = set()
        self.request_id = 0
        self.deadline = 0.0

    def get_distinct_entries(self) -> list[Any]:
        """Pages that overlap repeat entries exactly."""
        if not self.cursors:
            return self.entries
        return list({jsonrpc.encode(entry): entry for entry in self.entries}.values())


class Lister:
    """Fetches each list at most once a tick, which limits the cost of frequent changes."""

    def __init__(
        self,
        now: Callable[[], float],
        send_request: RequestSender,
        cancel_request: Callable[[int], None],
        on_listed: ListCallback,
        on_failed: ListCallback,
    ) -> None:
        self._now, self._send_request, self._cancel_request = now, send_request, cancel_request
        self._on_listed, self._on_failed = on_listed, on_failed
        self.stop()

    def start(self, kinds: Iterable[str]) -> None:
        self.stop()
        self._is_started = True
        self.refresh_lists(kinds)

    def stop(self) -> None:
        self._is_started = False
        self._stale_kinds: set[str] = set()
        self._throttled_kinds: set[str] = set()  # fetched during this tick
        self._fetches: dict[str, _ListFetch] = {}
        self._failure_counts: Counter[str] = Counter()
        self._retry_times: dict[str, float] = {}

    def has_failed(self, kind: str) -> bool:
        return self._failure_counts[kind] > 0

    def refresh_lists(self, kinds: Iterable[str]) -> None:
        if not self._is_started:
            return
        for kind in kinds:
            if kind in self._fetches or kind in self._throttled_kinds:
                self._stale_kinds.add(kind)
            else:
                self._stale_kinds.discard(kind)
                self._retry_times.pop(kind, None)
                self._throttled_kinds.add(kind)
                self._fetches[kind] = _ListFetch()
                self._request_page(kind, {})

    def tick(self, now: float, *, is_unresponsive: bool) -> None:
        self._throttled_kinds.clear()
        for kind, fetch in list(self._fetches.items()):
            # A frozen tab responds when it resumes.
            if now >= fetch.deadline and not is_unresponsive:
                self._cancel_request(fetch.request_id)
                self._fail_fetch(kind, "the request timed out")
        self._stale_kinds.update(kind for kind, time in self._retry_times.items() if now >= time)
        self.refresh_lists(list(self._stale_kinds))

    def _request_page(self, kind: str, params: Json) -> None:
        fetch = self._fetches[kind]
        timeout = PAGE_TIMEOUT_SECONDS * 2 ** min(self._failure_counts[kind], 5)
        fetch.deadline = self._now() + timeout
        on_page = partial(self._on_page, kind, fetch)
        # A synchronous response may have requested the next page, which has a higher id.
        request_id = self._send_request(LIST_KINDS[kind][0], params, on_page)
        fetch.request_id = max(fetch.request_id, request_id)

    def _on_page(self, kind: str, fetch: _ListFetch, result: Any, error: Json | None) -> None:
        if self._fetches.get(kind) is not fetch:
            return
        try:
            entries, cursor = _parse_page(kind, result, error)
        except ValueError as cause:
            self._fail_fetch(kind, str(cause))
            return
        fetch.entries += entries
        if not cursor:
            self._finish_fetch(kind, "")
        elif jsonrpc.encode(cursor) in fetch.cursors:
            self._finish_fetch(kind, f"Its {kind} may be incomplete: a `nextCursor` was repeated.")
        elif len(fetch.cursors) >= _MAX_PAGES or len(fetch.entries) > limits.MAX_TOOLS_PER_SOURCE:
            self._finish_fetch(kind, f"Its {kind} may be incomplete: its pages did not end.")
        else:
            fetch.cursors.add(jsonrpc.encode(cursor))
            self._request_page(kind, {"cursor": cursor})

    def _finish_fetch(self, kind: str, error: str) -> None:
        del self._failure_counts[kind]
        self._on_listed(kind, self._fetches.pop(kind).get_distinct_entries(), error)

    def _fail_fetch(self, kind: str, cause: str) -> None:
        delay = FIRST_RETRY_SECONDS * 2 ** min(self._failure_counts[kind], 16)
        self._failure_counts[kind] += 1
        self._retry_times[kind] = self._now() + min(delay, MAX_RETRY_SECONDS)
        error = f"Its {kind} could not be listed: {cause.rstrip('.')}. tabrelay keeps trying."
        self._on_failed(kind, self._fetches.pop(kind).get_distinct_entries(), error)


def _parse_page(kind: str, result: Any, error: Json | None) -> tuple[list[Any], Any]:
    """The page's entries and its `nextCursor`. Raises `ValueError` for an invalid page."""
    if error:
        if error["code"] == jsonrpc.METHOD_NOT_FOUND:
            return [], None
        raise ValueError(error["message"][:200])
    result = jsonrpc.decode_raw(result)
    if not isinstance(result, dict) or not isinstance(result.get(kind), list):
        raise ValueError(f"the result has no `{kind}` array")
    return result[kind], result.get("nextCursor")
