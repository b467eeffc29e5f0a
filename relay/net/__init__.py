"""Buffering, write batching and the connection limit for the hub's sockets."""
