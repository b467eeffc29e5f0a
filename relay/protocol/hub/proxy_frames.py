"""The wire format between the hub and a proxy.

The proxy sends one empty line, then the client's lines unchanged. Both sides number them from 0.
The hub sends frames: a header, MCP lines, the numbers of the acknowledged lines (those that need no
further response), and the session state if it has changed. Only a complete frame takes effect, so
after a hub crash the proxy knows exactly which requests are pending.
"""

from struct import Struct
from typing import Final

# The sizes of a frame's three parts, in bytes.
FRAME_HEADER = Struct("=III")
LINE_NUMBER_FORMAT: Final = "Q"
# Replaces the state when the hub was stopped on request. The proxy then starts another hub only
# when it has a line to send.
STOPPED_MARKER = b"stopped"
# A key in the params of a progress notification, log message or input request for the HTTP gateway.
# Its value is the id of the request whose HTTP response must carry the message.
RELATED_REQUEST_KEY = "tabrelay/request"
