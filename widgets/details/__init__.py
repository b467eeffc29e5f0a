"""Widgets and text that show one call, tool or comparison in full.

call_details    `CallDetails`: the four tabs of a call
pages           the content of the text tabs, as a `TextDocument` (document)
json_view       `JsonView` renders a document, with highlighting, wrapping and search
image_view      renders what images finds and decodes
diff_view       the differences between two JSON values
text_pane       a `JsonView` with a border
tool_details    the description of a catalog entry, with its schema_outline
"""

from widgets.details import call_details, image_view, json_view
from widgets.details.call_details import CallDetails
from widgets.details.json_view import JsonView

KEYS = [*call_details.KEYS, *json_view.KEYS, *image_view.KEYS]

__all__ = ["KEYS", "CallDetails", "JsonView"]
