"""Textual widgets. They receive records and post messages, and open no socket.

Each subpackage imports only later ones: form, details, lists, status, common.
"""
