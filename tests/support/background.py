"""Runs async code on a separate thread, because Playwright's synchronous API blocks this one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from tests.support.waiting import wait_until


@contextmanager
def run_in_background(coroutine):
    """Run `coroutine` and yield its event loop. On exit, cancel it and re-raise its exception."""
    tasks = []

    async def run_coroutine():
        tasks.append(asyncio.current_task())
        with suppress(asyncio.CancelledError):
            await coroutine

    with ThreadPoolExecutor() as executor:
        future = executor.submit(asyncio.run, run_coroutine())
        [task] = wait_until(lambda: tasks)
        try:
            yield task.get_loop()
        finally:
            with suppress(RuntimeError):  # the loop is closed if the coroutine has finished
                task.get_loop().call_soon_threadsafe(task.cancel)
            future.result()
