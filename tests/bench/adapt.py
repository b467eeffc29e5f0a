"""Argument validation, tool lists and results: `python -m tests.bench.adapt`.

Each row compares tabrelay with a common Python baseline: the `jsonschema` package, the MCP SDK's
models, or Pillow with its defaults.
"""

import base64
import io
import json
import random
import statistics
import time

import jsonschema
from mcp_types import CallToolResult, ListToolsResult
from PIL import Image

from relay.config.client_profile import ClientProfile
from relay.config.clients import find_client_profile
from relay.core.adapt.fast_path import is_compatible
from relay.core.adapt.results import ResultTarget, adapt_result
from relay.core.adapt.schemas import adapt_tool
from relay.protocol import jsonrpc
from relay.schema.validator import ArgumentValidator, InvalidArgumentsError
from tests.support.images import create_image_block, create_noise_image

PROTOCOL = "2025-11-25"
VECTOR = {"type": "array", "items": {"type": "number"}, "minItems": 3, "maxItems": 3}
ENTITY = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "description": "The entity to change"},
        "kind": {"enum": ["tree", "lamp", "bench"]},
        "position": {"$ref": "#/$defs/vector"},
        "data": {"type": "string"},
    },
    "required": ["id"],
}
ENTITY_SCHEMA = {**ENTITY, "$defs": {"vector": VECTOR}}
ENTITY_LIST_SCHEMA = {
    "properties": {"all": {"type": "array", "items": ENTITY}},
    "$defs": {"vector": VECTOR},
}


def measure_milliseconds(operation):
    start_time = time.perf_counter()
    operation()
    repeat_count = max(1, int(0.02 / (time.perf_counter() - start_time)))
    durations = []
    while len(durations) < 3 or (len(durations) < 9 and time.perf_counter() - start_time < 1):
        round_start = time.perf_counter()
        for _ in range(repeat_count):
            operation()
        durations.append((time.perf_counter() - round_start) / repeat_count)
    return statistics.median(durations) * 1e3


def create_entities(count):
    rng = random.Random(1)
    return [
        {"id": f"é{n}", "kind": "tree", "position": [rng.random() for _ in range(3)]}
        for n in range(count)
    ]


def create_validation_case(schema, arguments):
    validator, baseline_validator = (
        ArgumentValidator(schema),
        jsonschema.Draft202012Validator(schema),
    )

    def run_tabrelay():
        try:
            return validator.validate(arguments)
        except InvalidArgumentsError as error:
            return error

    return run_tabrelay, lambda: jsonschema.exceptions.best_match(
        baseline_validator.iter_errors(arguments)
    )


def create_compilation_case(count):
    [arguments] = create_entities(1)
    return (
        lambda: [ArgumentValidator(ENTITY_SCHEMA).validate(arguments) for _ in range(count)],
        lambda: [jsonschema.validate(arguments, ENTITY_SCHEMA) for _ in range(count)],
    )


def create_listing_case(count, profile):
    tools = [
        {"name": f"t{n}", "description": "words " * 40, "inputSchema": ENTITY_SCHEMA}
        for n in range(count)
    ]
    return (
        lambda: jsonrpc.encode([adapt_tool(tool, profile, PROTOCOL)[0] for tool in tools]),
        lambda: ListToolsResult.model_validate({"tools": tools}).model_dump_json(),
    )


def adapt_message(line, profile):
    result = jsonrpc.parse_message(line).result
    if not is_compatible(result, len(line), profile, PROTOCOL, False):
        result = adapt_result(result, ResultTarget(1, profile, PROTOCOL)).result
    return jsonrpc.encode_response(1, result)


def create_text_case(content, profile):
    line = jsonrpc.encode_response(1, {"content": [{"type": "text", "text": content}]})

    def run_baseline():
        result = CallToolResult.model_validate(json.loads(line)["result"])
        result.content[0].text = result.content[0].text[: profile.text_bytes]
        return result.model_dump_json()

    return lambda: adapt_message(line, profile), run_baseline


def create_image_case(block, profile):
    line = jsonrpc.encode_response(1, {"content": [block]})

    def run_baseline():
        data = json.loads(line)["result"]["content"][0]["data"]
        image, file = Image.open(io.BytesIO(base64.b64decode(data))), io.BytesIO()
        image.thumbnail((profile.max_image_pixels,) * 2)
        image.convert("RGB").save(file, "JPEG", quality=85)
        return json.dumps(base64.b64encode(file.getvalue()).decode())

    return lambda: adapt_message(line, profile), run_baseline


def iter_cases():
    default_profile, claude_code_profile = ClientProfile(), find_client_profile("claude-code", {})
    yield "validate a small call", create_validation_case(ENTITY_SCHEMA, create_entities(1)[0])
    yield (
        "explain an invalid call",
        create_validation_case(ENTITY_SCHEMA, {"kind": "car", "position": [1, "2", None]}),
    )
    yield (
        "validate a 4 MB string",
        create_validation_case(ENTITY_SCHEMA, {"id": "a", "data": "x" * 4_000_000}),
    )
    yield (
        "validate 10,000 objects",
        create_validation_case(ENTITY_LIST_SCHEMA, {"all": create_entities(10_000)}),
    )
    yield (
        "explain the last of 10,000",
        create_validation_case(ENTITY_LIST_SCHEMA, {"all": [*create_entities(9_999), {"id": 1}]}),
    )
    yield "compile and validate 500 schemas", create_compilation_case(500)
    yield "list 50 tools", create_listing_case(50, default_profile)
    yield "list 5,000 tools", create_listing_case(5_000, default_profile)
    yield "list 5,000 tools, inlined", create_listing_case(5_000, claude_code_profile)
    yield "forward a small result", create_text_case("ok", claude_code_profile)
    yield (
        "forward 1 MB of text",
        create_text_case(json.dumps(create_entities(6_000), indent=2), default_profile),
    )
    yield (
        "truncate 1 MB of text",
        create_text_case(json.dumps(create_entities(6_000), indent=2), claude_code_profile),
    )
    yield (
        "truncate 40 MB of text",
        create_text_case(json.dumps(create_entities(6_000), indent=2) * 40, claude_code_profile),
    )
    screenshot = create_noise_image(2880, 1800, 24).convert("RGBA")
    yield (
        "scale a 2880x1800 PNG",
        create_image_case(create_image_block(screenshot), claude_code_profile),
    )
    yield (
        "scale a 6000x4000 JPEG",
        create_image_case(
            create_image_block(create_noise_image(6000, 4000, 16), "jpeg"), claude_code_profile
        ),
    )


def main():
    print(f"{'':32}{'tabrelay, ms':>14}{'baseline, ms':>14}{'ratio':>9}")
    for name, (run_tabrelay, run_baseline) in iter_cases():
        tabrelay_ms, baseline_ms = (
            measure_milliseconds(run_tabrelay),
            measure_milliseconds(run_baseline),
        )
        print(
            f"{name:32}{tabrelay_ms:14.4f}{baseline_ms:14.4f}{baseline_ms / tabrelay_ms:8.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
