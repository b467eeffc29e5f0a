"""Opens the street editor in the user's browser, if there is one."""

import asyncio
import os
import subprocess
import sys

_OPEN_SCRIPT = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


async def open_page(url: str) -> bool:
    """Return False if there is definitely no browser.

    A separate process keeps the browser's output off the dashboard, and removing TERM excludes text
    browsers. The wait has a timeout, because some launchers run until their window is closed.
    """
    process = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPEN_SCRIPT, url],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if name != "TERM"},
        start_new_session=True,
    )
    try:
        return await asyncio.to_thread(process.wait, 1) == 0
    except subprocess.TimeoutExpired:
        return True
