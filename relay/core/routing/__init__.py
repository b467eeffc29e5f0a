"""Selects the source of a call, and describes the available sources and tools to clients."""
