"""The WebSocket close codes of a tab's connection."""

NORMAL_CLOSURE = 1000
# Sent by a browser that unloads a page, and by a server that stops.
GOING_AWAY = 1001
PROTOCOL_ERROR = 1002
POLICY_VIOLATION = 1008
UNPAIRED, REPLACED, REVOKED = 4001, 4002, 4003
