"""Diagnoses the connection between a client and a tab.

`checks` runs the checks in order. `probe` acts as the client, and `port_forwarding` detects that
the browser may be on another machine.
"""
