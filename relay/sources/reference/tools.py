"""The MCP definitions of the reference library's tools."""

from relay.protocol.jsonrpc import Json

DEFAULT_API_LIMIT = 10
DEFAULT_DOCS_LIMIT = 5
MAX_LIMIT = 200


def _define_tool(
    name: str, title: str, description: str, required: list[str], /, **properties: Json
) -> Json:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {
        "name": name,
        "title": title,
        "description": description,
        "inputSchema": schema | {"required": required} if required else schema,
        "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
    }


def _create_string_schema(description: str) -> Json:
    return {"type": "string", "description": description}


def _create_limit_schema(default: int) -> Json:
    description = f"The maximum number of results, up to {MAX_LIMIT}"
    return {"type": "integer", "minimum": 1, "default": default, "description": description}


def create_tool_definitions(bundle_names: list[str]) -> list[Json]:
    bundle_list = ", ".join(bundle_names)
    return [
        _define_tool(
            "list_skills",
            "List skills",
            f"List the skills (how-to guides) for {bundle_list}, and when to use each. "
            "Call this before you write code for them.",
            [],
        ),
        _define_tool(
            "get_skill",
            "Read a skill",
            "Read the full text of a skill, or one of its other files.",
            ["name"],
            name=_create_string_schema("A name from list_skills"),
            file=_create_string_schema("One of the skill's other files, such as references/api.md"),
        ),
        _define_tool(
            "search_docs",
            "Search the docs",
            f"Search the docs and skills of {bundle_list}. "
            "Returns the best passages, with file and line.",
            ["query"],
            query=_create_string_schema("Keywords or a question"),
            limit=_create_limit_schema(DEFAULT_DOCS_LIMIT),
        ),
        _define_tool(
            "search_api",
            "Check an API",
            f"Check that a name exists in the API of {bundle_list} before you write code that uses "
            "it, and get its signature, doc comment and members. `exists` is true, false (do not "
            "call it) or null (the declarations are inconclusive). A query of the form "
            "Owner.member gives the most reliable result.",
            ["query"],
            query=_create_string_schema(
                "A name, an expression such as Owner.method().property, or keywords"
            ),
            limit=_create_limit_schema(DEFAULT_API_LIMIT),
        ),
    ]
