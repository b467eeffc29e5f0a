"""The lists of calls, catalog entries, connections, log entries and library results."""
