"""Runs a tool of the reference library, and builds its MCP result."""

import msgspec

from relay.protocol.jsonrpc import Json, encode
from relay.reference import render
from relay.reference.index.database import SKILL_FILENAME
from relay.reference.library import Library
from relay.sources.reference.tools import DEFAULT_API_LIMIT, DEFAULT_DOCS_LIMIT, MAX_LIMIT
from relay.util.errors import UserError


def run_tool(library: Library, tool_name: str, arguments: Json) -> Json:
    """Return the tool's result. `arguments` must be valid against its input schema."""
    try:
        match tool_name:
            case "list_skills":
                skills = library.list_skills()
                return _build_result(render.render_skill_list(skills), {"skills": skills})
            case "get_skill":
                file = arguments.get("file") or SKILL_FILENAME
                skill = library.read_skill(arguments["name"], file)
                return _build_result(render.render_skill(skill))
            case "search_docs":
                limit = _get_limit(arguments, DEFAULT_DOCS_LIMIT)
                docs_result = library.search_docs(arguments["query"], limit)
                return _build_result(render.render_passages(docs_result))
            case _:
                limit = _get_limit(arguments, DEFAULT_API_LIMIT)
                api_result = library.search_api(arguments["query"], limit)
                return _build_result(render.render_api_result(api_result), api_result)
    except UserError as error:
        text = encode({"error": "not-found", "message": str(error)}).decode()
        return _build_result(text) | {"isError": True}


def _get_limit(arguments: Json, default: int) -> int:
    return min(int(arguments.get("limit", default)), MAX_LIMIT)


def _build_result(text: str, structured_content: object = None) -> Json:
    result: Json = {"content": [{"type": "text", "text": text}]}
    if structured_content:
        result["structuredContent"] = msgspec.to_builtins(structured_content)
    return result
