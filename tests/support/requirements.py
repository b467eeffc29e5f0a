"""External test dependencies. If one is missing, the test is skipped, or fails in CI."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def skip_or_fail(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_chromium():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    return executable or skip_or_fail("Chromium is not on PATH")


@functools.cache
def _get_major_version(executable):
    version = subprocess.run([executable, "--version"], capture_output=True, text=True).stdout
    return int(version[1:].split(".")[0])


def require_node(min_major_version=20):
    for directory in (None, ROOT / ".tools/node/bin"):
        if (executable := shutil.which("node", path=directory)) and _get_major_version(
            executable
        ) >= min_major_version:
            return executable
    return skip_or_fail(f"Node {min_major_version} or later is not on PATH")


def require_node_modules():
    directory = ROOT / "tests/node/node_modules"
    if not directory.is_dir():
        skip_or_fail("tests/node/node_modules is missing: run `npm install` in tests/node")
    return directory
