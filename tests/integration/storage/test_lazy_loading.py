"""Expensive resources load on first use. Each test needs a new interpreter to observe that."""

import subprocess
import sys

from relay.util.paths import get_port_directory

IDLE_WRITER_SCRIPT = """
import sys, threading
from tests.support.history import BlockingWriter
with BlockingWriter(1) as writer:
    writer.wait_for_completion()
assert "sqlite3" not in sys.modules and threading.active_count() == 1
"""

VALIDATION_SCRIPT = """
import sys, relay.core.adapt.results, relay.core.adapt.names
from relay.schema.validator import ArgumentValidator
ArgumentValidator({"type": "object", "properties": {"a": {}}, "required": []}).validate({})
print({"jsonschema_rs", "PIL"} & set(sys.modules))
"""


def test_idle_history_writer_allocates_no_resources():
    subprocess.run([sys.executable, "-c", IDLE_WRITER_SCRIPT], check=True)
    assert not get_port_directory(1).exists()


def test_validate_empty_arguments_imports_no_library():
    output = subprocess.check_output([sys.executable, "-c", VALIDATION_SCRIPT], text=True)
    assert output == "set()\n"
