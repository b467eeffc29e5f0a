"""Terminates a server and every process that it started, however the hub itself exits.

The hub holds a handle that the system closes when the hub dies: a pipe to a small shell, or on
Windows a job object. To terminate a server deliberately, the hub closes the same handle.
"""

import asyncio
import os
import subprocess
import sys
from typing import Any, Self

if sys.platform == "win32":
    import ctypes
    import struct
    from contextlib import suppress
    from ctypes.wintypes import HANDLE

    SPAWN_OPTIONS: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = HANDLE
    _EXTENDED_LIMITS = 9
    _EXTENDED_LIMITS_BYTES = 144 if sys.maxsize > 2**32 else 112
    _KILL_ON_CLOSE_AND_BREAKAWAY_OK = 0x2000 | 0x0800
    _SET_QUOTA_AND_TERMINATE = 0x0100 | 0x0001

    class ProcessGroupGuard:
        def __init__(self, job: HANDLE) -> None:
            self._job = job

        @classmethod
        async def open(cls) -> Self:
            job = HANDLE(_kernel.CreateJobObjectW(None, None))
            limits = ctypes.create_string_buffer(_EXTENDED_LIMITS_BYTES)
            struct.pack_into("I", limits, 16, _KILL_ON_CLOSE_AND_BREAKAWAY_OK)
            _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
            return cls(job)

        def attach_process(self, pid: int) -> None:
            process = HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
            _kernel.AssignProcessToJobObject(self._job, process)
            _kernel.CloseHandle(process)

        async def terminate_group(self, exited: asyncio.Event) -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(exited.wait(), 1)
            _kernel.CloseHandle(self._job)

else:
    SPAWN_OPTIONS: dict[str, Any] = {"start_new_session": True}

    # The server's stdin is closed by now. It gets a second to exit, and another after SIGTERM.
    _GUARD_SCRIPT = """
        read group || exit; read unused
        for signal in TERM KILL; do
            for pause in 0.02 0.03 0.05 0.1 0.2 0.2 0.2 0.2; do
                kill -s 0 -- "-$group" || exit
                sleep $pause
            done
            kill -s $signal -- "-$group"
        done
    """

    class ProcessGroupGuard:
        def __init__(self, shell: asyncio.subprocess.Process) -> None:
            assert shell.stdin
            self._shell, self._pipe = shell, shell.stdin

        @classmethod
        async def open(cls) -> Self:
            shell = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _GUARD_SCRIPT, "tabrelay-guard"),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
                **SPAWN_OPTIONS,
            )
            return cls(shell)

        def attach_process(self, pid: int) -> None:
            """`pid` was started with `SPAWN_OPTIONS`, so it leads a process group."""
            self._pipe.write(b"%d\n" % pid)

        async def terminate_group(self, exited: asyncio.Event) -> None:
            """Return once the server and its children have ended, or have been killed."""
            self._pipe.close()
            await self._shell.wait()
