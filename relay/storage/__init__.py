"""Persistent data: settings, trust, the state of each port, and history."""
