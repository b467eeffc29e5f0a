"""The reference library as a source. One thread, off the hub's loop, reads every index."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from relay.core.model.host import Host
from relay.core.model.request import SourceRequest
from relay.core.model.source import Source
from relay.protocol.jsonrpc import INTERNAL_ERROR, Json, encode
from relay.reference.library import Library
from relay.sources.reference import results


class ReferenceSource(Source):
    def __init__(self, host: Host) -> None:
        super().__init__("reference", "reference", "reference", "Reference library")
        self.is_cached = False
        self._host = host
        self._loop = asyncio.get_running_loop()
        self._executor = ThreadPoolExecutor(1, "reference")
        self._library: Library | None = None  # accessed only on the executor's thread
        self._futures: dict[int, asyncio.Future[tuple[Json, int]]] = {}  # by request id

    def reopen_library(self) -> None:
        """Calls that were sent before this finish on the old indexes."""
        self._executor.submit(self._close_library)
        future = self._loop.run_in_executor(self._executor, lambda: self._open_library().errors)
        future.add_done_callback(self._log_library_errors)

    def send_request(self, request: SourceRequest) -> None:
        future = self._loop.run_in_executor(self._executor, self._run_tool, request.params)
        future.add_done_callback(partial(self._finish_request, request))
        self._futures[request.id] = future

    def cancel_request(self, request_id: int) -> None:
        if future := self._futures.get(request_id):
            future.cancel()

    async def close(self) -> None:
        for future in self._futures.values():
            future.cancel()
        await self._loop.run_in_executor(self._executor, self._close_library)
        self._executor.shutdown()

    def _finish_request(
        self, request: SourceRequest, future: asyncio.Future[tuple[Json, int]]
    ) -> None:
        del self._futures[request.id]
        if future.cancelled():
            return
        if error := future.exception():
            message = f"The library failed: {error!r}"
            request.handler.on_error(request, {"code": INTERNAL_ERROR, "message": message})
        else:
            request.handler.on_result(request, *future.result())

    def _log_library_errors(self, future: asyncio.Future[list[str]]) -> None:
        for error in [repr(future.exception())] if future.exception() else future.result():
            self._host.log_event(self.id, error)

    def _open_library(self) -> Library:
        self._library = self._library or Library()
        return self._library

    def _run_tool(self, params: Json) -> tuple[Json, int]:
        result = results.run_tool(
            self._open_library(), params["name"], params.get("arguments") or {}
        )
        return result, len(encode(result))

    def _close_library(self) -> None:
        if self._library:
            self._library.close()
        self._library = None
