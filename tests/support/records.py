"""Record factories for tests of the widgets and the dashboard."""

from relay.protocol.hub.records import ClientRecord, SourceRecord, Status, ToolRecord


def create_tool_record(name, description="", **fields):
    defaults = {
        "source_tool_name": name,
        "room": "",
        "app": "https://app.example",
        "sources": ["tab-1"],
        "definition": {"name": name, "description": description},
        "effect": "write",
        "depends_on_arguments": False,
        "effect_reason": "not known",
        "decision": None,
        "hidden": False,
        "live": True,
        "repairs": [],
        "previous_definition": None,
    }
    return ToolRecord(name=name, **defaults | fields)


def create_source_record(**fields):
    defaults = {
        "id": "tab-1",
        "kind": "tab",
        "app": "https://app.example",
        "title": "Editor",
        "room": "",
        "state": "ready",
        "detail": "",
        "claimed_origin": None,
        "visible": True,
        "ping_ms": 3.0,
        "tools": 2,
        "consent": True,
        "groups": {},
        "errors": [],
        "reference": None,
    }
    return SourceRecord(**defaults | fields)


def create_client_record(**fields):
    defaults = {
        "id": "client-1",
        "name": "Claude Code",
        "kind": "stdio",
        "room": "",
        "read_only": False,
        "protocol": "2025-11-25",
        "profile": "",
        "tabs": [],
    }
    return ClientRecord(**defaults | fields)


def create_status(**fields):
    defaults = {
        "version": "1.0",
        "pid": 1,
        "port": 4000,
        "listening": True,
        "read_only": False,
        "ask_mode": False,
        "history": True,
        "link": "https://app.example/#mcp",
        "next_step": "",
        "tools": 0,
        "catalog_hash": "",
        "clients": [],
        "sources": [],
        "rejected_origins": [],
        "trusted": [],
        "held_count": 0,
        "errors": [],
    }
    return Status(**defaults | fields)


def join_line_text(*lines):
    return "\n".join("".join(text for text, _ in line) for line in lines)
