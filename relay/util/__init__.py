"""Helpers that depend on no other package: errors, text, URLs, paths and the platform."""
