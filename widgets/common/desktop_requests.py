"""Messages that request a desktop operation. The app runs it and reports the result."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.message import Message


@dataclass
class CopyText(Message):
    text: str
    description: str  # completes "Copied …"


@dataclass
class OpenLink(Message):
    url: str


@dataclass
class SaveImage(Message):
    data: bytes
    name: str  # may be untrusted
    suffix: str  # detected from the data, never taken from the declared MIME type


@dataclass
class OpenImage(Message):
    """Open an image in the system viewer. Send this only for data that decoded as an image."""

    data: bytes
    name: str
    suffix: str


@dataclass
class EditText(Message):
    """Open `text` in the user's editor. `on_saved` receives the saved text."""

    text: str
    suffix: str
    on_saved: Callable[[str], object]
