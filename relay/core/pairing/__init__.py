"""Decides which tabs may connect."""
