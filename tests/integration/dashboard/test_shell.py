import json
import shutil
import subprocess

import pytest

from app.dashboard.model.shell import format_call_command
from relay import DEFAULT_PORT


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_command_arguments_survive_shell_parsing():
    arguments = {"it's": "$(echo no) `echo no` \\' \\\\\" !! \n\x1b[2J\x7f\x9b\u202e é \\"}
    line = format_call_command(DEFAULT_PORT, "", "say", arguments)
    assert line.isascii() and line.isprintable() and "\\\\" not in line
    script = f'tabrelay() {{ printf %s "$3"; }}; {line}'
    assert json.loads(subprocess.check_output(["sh", "-c", script])) == arguments
