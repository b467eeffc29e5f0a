"""Runs the tour beside the dashboard, with a temporary home directory and hub."""

import asyncio
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from app.dashboard.app import Dashboard
from app.demo.browser import open_page
from app.demo.tour import Tour
from relay.hub_client.control_client import ControlClient
from relay.protocol.hub import commands
from relay.util.errors import UserError


def run_demo(port: int, *, use_browser: bool) -> None:
    """A `port` of 0 selects a free port."""
    with use_temporary_hub(port) as port, suppress(KeyboardInterrupt):
        asyncio.run(_run_tour(port, use_browser))


@contextmanager
def use_temporary_hub(port: int = 0) -> Iterator[int]:
    """Set TABRELAY_HOME to a temporary directory, and yield the port. On exit, stop its hub."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
    except OSError:
        raise UserError(
            f"Port {port} is in use. Without --port, the demo picks a free one."
        ) from None
    with tempfile.TemporaryDirectory(
        prefix="tabrelay-demo-", ignore_cleanup_errors=True
    ) as home_directory:
        os.environ["TABRELAY_HOME"] = home_directory
        try:
            yield port
        finally:
            _stop_hub(port)


def _stop_hub(port: int) -> None:
    """Wait for the hub to exit, so that it does not write to a directory that is being deleted."""
    with suppress(UserError), ControlClient.open(port) as hub:
        hub.send_command(commands.Stop())
        next(hub.read_events())


async def _run_tour(port: int, use_browser: bool) -> None:
    """Without a terminal, print the narration and return when the tour finishes."""
    dashboard = Dashboard(port) if sys.stdin.isatty() else None
    narrate = dashboard.show_narration if dashboard else lambda text: print(text, flush=True)
    tour = Tour(port, narrate, open_page=open_page if use_browser else None)
    tour_task = asyncio.create_task(tour.run())
    request_exit: Callable[[], None] = dashboard.exit if dashboard else tour.finished.set
    tour_task.add_done_callback(lambda _: request_exit())
    if sys.platform != "win32":
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, request_exit)
    try:
        await (dashboard.run_async() if dashboard else tour.finished.wait())
    finally:
        tour_task.cancel()
        with suppress(asyncio.CancelledError):
            await tour_task
