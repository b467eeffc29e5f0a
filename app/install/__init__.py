"""Manages tabrelay's entry in a client's config file.

`targets` describes each client's file, `entry` creates the entry, and `config_file` edits the file
through `json_text` or `toml_text`.
"""

from app.install import json_text
from app.install.entry import ENTRY_NAME, StdioOptions, create_entry


def format_config_snippet(port: int) -> str:
    """Return a config in the format that most clients accept, for the user to copy."""
    return json_text.set_value(
        "", ("mcpServers", ENTRY_NAME), create_entry(StdioOptions(port=port))
    ).strip()
