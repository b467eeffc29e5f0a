"""Limits on the hub's memory use. Input that exceeds one is rejected immediately."""

MAX_MESSAGE_BYTES = 64 << 20
# The proxy retains only the start and end of a longer line, which omit some ids of a batch.
MAX_BATCH_BYTES = 512 << 10
MAX_NESTING_DEPTH = 200
MAX_TOOLS_PER_SOURCE = 5_000
MAX_OPEN_CALLS = 10_000
MAX_OPEN_CALL_BYTES = 256 << 20
MAX_CONNECTIONS = 256
# The output buffered for a peer that has stopped reading, before it is disconnected.
MAX_UNSENT_BYTES = 256 << 20
