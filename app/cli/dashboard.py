"""Monitor and control the hub. This is the default command in a terminal."""

import argparse
import gc
import sys

from relay.util.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has only the common options."""


def run(args: argparse.Namespace) -> int:
    if not sys.stdin.isatty():
        raise UserError("The dashboard needs a terminal. `tabrelay status` prints the same state.")
    # Imported objects never become garbage, so scanning them would only delay the start and, later,
    # key handling. Full collections are made rare for the same reason.
    gc.disable()
    from app.dashboard.app import Dashboard

    gc.freeze()
    gc.set_threshold(5_000, 5, 200)
    gc.enable()
    dashboard = Dashboard(args.port)
    dashboard.run()
    return dashboard.return_code or 0
