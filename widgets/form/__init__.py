"""A form for arguments, generated from a JSON Schema.

variants     what a schema allows for a value: text, a number, a choice, null, an object or a list
entries      the value as a tree with one entry for each row
parsing      converts typed text to a value
draft        the tree, a cursor and the edit operations
formatting   formats a row
field_list   `FieldList`: the rows and their key bindings
raw_editor   the same value as JSON text
schema_form  `SchemaForm`: fields or raw JSON, with errors and hints
"""

from widgets.form import field_list, schema_form
from widgets.form.schema_form import SchemaForm
from widgets.form.variants import build_prompt_schema, get_defaults

KEYS = [*schema_form.KEYS, *field_list.KEYS]

__all__ = ["KEYS", "SchemaForm", "build_prompt_schema", "get_defaults"]
