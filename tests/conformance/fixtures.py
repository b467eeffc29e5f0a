"""A tab with the tools, prompts and resources that the conformance scenarios require."""

import base64
import io
import json
import threading
import time
import wave
from contextlib import suppress
from functools import partial
from itertools import count

from PIL import Image
from websockets.exceptions import ConnectionClosed

from tests.support.peers import META_PREFIX, NO_RESPONSE, create_text_result, create_tool


def _create_png_base64():
    Image.new("RGB", (1, 1), "red").save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _create_wav_base64():
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8))
    return base64.b64encode(file.getvalue()).decode()


def create_text_block(text):
    return {"type": "text", "text": text}


def create_resource_block(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Hi"}}


def create_object_schema(**properties):
    return {"type": "object", "properties": properties}


def create_elicitation_request(message, **properties):
    params = {"message": message, "requestedSchema": create_object_schema(**properties)}
    return {"method": "elicitation/create", "params": params}


def create_sampling_request(prompt):
    params = {
        "messages": [{"role": "user", "content": create_text_block(prompt)}],
        "maxTokens": 100,
    }
    return {"method": "sampling/createMessage", "params": params}


def create_prompt_result(*blocks):
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def create_input_required_result(input_requests, state=None):
    state_field = {"requestState": state} if state else {}
    return {"resultType": "input_required", "inputRequests": input_requests, **state_field}


STRING_SCHEMA = {"type": "string"}
IMAGE_BLOCK = {"type": "image", "data": _create_png_base64(), "mimeType": "image/png"}
ROOTS_REQUEST = {"method": "roots/list", "params": {}}
NAME_ELICITATION = create_elicitation_request("What is your name?", name=STRING_SCHEMA)
TITLED_CHOICES = [{"const": f"value{number}", "title": f"Choice {number}"} for number in (1, 2, 3)]
ENUM_SCHEMA = {"type": "string", "enum": ["option1", "option2", "option3"]}

STATIC_RESULTS = {
    "test_simple_text": create_text_result("This is a simple text response for testing."),
    "test_image_content": {"content": [IMAGE_BLOCK]},
    "test_audio_content": {
        "content": [{"type": "audio", "data": _create_wav_base64(), "mimeType": "audio/wav"}]
    },
    "test_embedded_resource": {"content": [create_resource_block("test://embedded-resource")]},
    "test_multiple_content_types": {
        "content": [create_text_block("Three"), IMAGE_BLOCK, create_resource_block("test://mixed")]
    },
    "test_error_handling": {**create_text_result("This tool always fails."), "isError": True},
    "test_mirrored_argument": create_text_result("Accepted."),
    "json_schema_2020_12_tool": create_text_result("Accepted."),
}
# Legacy protocol: the tab sends each of these as a request.
LEGACY_INPUT_REQUESTS = {
    "test_sampling": create_sampling_request("Say something."),
    "test_missing_capability": create_sampling_request("Say something."),
    "test_streaming_elicitation": NAME_ELICITATION,
    "test_elicitation": create_elicitation_request(
        "Who are you?", username=STRING_SCHEMA, email=STRING_SCHEMA
    ),
    "test_elicitation_sep1034_defaults": create_elicitation_request(
        "Check these.",
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": create_elicitation_request(
        "Choose.",
        untitledSingle=ENUM_SCHEMA,
        titledSingle={"type": "string", "oneOf": TITLED_CHOICES},
        legacyEnum={
            **STRING_SCHEMA,
            "enum": ["opt1", "opt2", "opt3"],
            "enumNames": ["A", "B", "C"],
        },
        untitledMulti={"type": "array", "items": ENUM_SCHEMA},
        titledMulti={"type": "array", "items": {"anyOf": TITLED_CHOICES}},
    ),
}
# Modern protocol: the input requests and the state of each `input_required` result.
INPUT_ROUNDS = {
    "elicitation": [({"user_name": NAME_ELICITATION}, None)],
    "sampling": [
        ({"capital_question": create_sampling_request("What is the capital of France?")}, None)
    ],
    "list_roots": [({"client_roots": ROOTS_REQUEST}, None)],
    "request_state": [
        (
            {"confirm": create_elicitation_request("Please confirm", ok={"type": "boolean"})},
            "pending",
        )
    ],
    "multiple_inputs": [
        (
            {
                "user_name": NAME_ELICITATION,
                "greeting": create_sampling_request("Hi"),
                "client_roots": ROOTS_REQUEST,
            },
            "a",
        )
    ],
    "multi_round": [
        ({"step1": NAME_ELICITATION}, "one"),
        ({"step2": create_elicitation_request("Colour?", color=STRING_SCHEMA)}, "two"),
    ],
    "tampered_state": [({"user_name": NAME_ELICITATION}, "signed")],
}
INPUT_SCHEMAS = {
    "test_mirrored_argument": create_object_schema(
        region={**STRING_SCHEMA, "x-mcp-header": "Region"}
    ),
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {
            "address": {
                "$anchor": "addressDef",
                **create_object_schema(street=STRING_SCHEMA, city=STRING_SCHEMA),
            }
        },
        **create_object_schema(
            address={"$ref": "#/$defs/address"}, phone=STRING_SCHEMA, email=STRING_SCHEMA
        ),
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
PROMPT_ARGUMENTS = {
    "test_simple_prompt": (),
    "test_prompt_with_arguments": ("arg1", "arg2"),
    "test_prompt_with_embedded_resource": ("resourceUri",),
    "test_prompt_with_image": (),
    "test_input_required_result_prompt": (),
}
RESOURCE_URIS = ("test://static-text", "test://static-binary", "test://watched-resource")


class ScenarioRpcError(Exception):
    """Makes the tab respond with the JSON-RPC error object in `args[0]`."""


class ConformanceTab:
    def __init__(self, hub):
        self._id_counter = count()
        self._prompts = dict(PROMPT_ARGUMENTS)
        tool_handlers = {
            **{
                name: lambda params, result=result: result
                for name, result in STATIC_RESULTS.items()
            },
            **{
                name: partial(self._send_input_request, input_request)
                for name, input_request in LEGACY_INPUT_REQUESTS.items()
            },
            **{
                f"test_input_required_result_{suffix}": partial(_run_input_round, rounds)
                for suffix, rounds in INPUT_ROUNDS.items()
            },
            "test_input_required_result_capabilities": _request_supported_inputs,
            "test_tool_with_progress": self._report_progress,
            "test_tool_with_logging": self._send_log_messages,
            "test_logging_tool": self._send_log_messages,
            "test_trigger_tool_change": self._add_tool,
            "test_trigger_prompt_change": self._add_prompt,
        }
        template = {"uriTemplate": "test://template/{id}/data", "name": "data"}
        resources = [{"uri": uri, "name": uri, "description": uri} for uri in RESOURCE_URIS]
        handlers = {
            **{
                name: partial(self._run_in_thread, handler)
                for name, handler in tool_handlers.items()
            },
            "prompts/list": self._list_prompts,
            "prompts/get": lambda request: _get_prompt(request["params"]),
            "resources/list": lambda request: {"resources": resources},
            "resources/templates/list": lambda request: {"resourceTemplates": [template]},
            "resources/read": partial(self._run_in_thread, _read_resource),
            "resources/subscribe": lambda request: {},
            "resources/unsubscribe": lambda request: {},
            "completion/complete": lambda request: {"completion": {"values": ["paris", "park"]}},
        }
        tool_definitions = [
            create_tool(
                name, description=name, inputSchema=INPUT_SCHEMAS.get(name, create_object_schema())
            )
            for name in tool_handlers
        ]
        self.tab = hub.connect_tab(tool_definitions, id="fixtures", handlers=handlers)

    def _run_in_thread(self, handler, request):
        def send_response():
            # The suite does not respond to every input request, or wait for every call.
            with suppress(AssertionError, ConnectionClosed):
                try:
                    self.tab.send_result(request, handler(request["params"]))
                except ScenarioRpcError as error:
                    self.tab.send({"id": request["id"], "error": error.args[0]})

        threading.Thread(target=send_response, daemon=True).start()
        return NO_RESPONSE

    def _send_input_request(self, input_request, params):
        request_id = f"input-{next(self._id_counter)}"
        self.tab.send(
            {
                **input_request,
                "id": request_id,
                "params": input_request["params"] | _create_call_meta(params),
            }
        )
        response = self.tab.wait_for_response(request_id)
        if "error" in response:
            raise ScenarioRpcError(response["error"])
        return create_text_result(f"Client response: {json.dumps(response['result'])}")

    def _report_progress(self, params):
        for progress in (0, 50, 100):
            notification = {"progressToken": params["_meta"]["progressToken"], "progress": progress}
            self._send_notification("notifications/progress", {**notification, "total": 100})
        return create_text_result("Done.")

    def _send_log_messages(self, params):
        for step in ("execution started", "processing data", "execution completed"):
            notification = {"level": "info", "data": f"Tool {step}", **_create_call_meta(params)}
            self._send_notification("notifications/message", notification)
        return create_text_result("Done.")

    def _send_notification(self, method, params):
        self.tab.send({"method": method, "params": params})
        time.sleep(0.05)  # the scenarios specify this delay

    def _add_tool(self, params):
        self.tab.set_tools(
            [*self.tab.tools, create_tool(f"added_{next(self._id_counter)}", description="Added")]
        )
        return create_text_result("Added.")

    def _add_prompt(self, params):
        self._prompts[f"added_{next(self._id_counter)}"] = ()
        self.tab.send({"method": "notifications/prompts/list_changed"})
        return create_text_result("Added.")

    def _list_prompts(self, request):
        return {
            "prompts": [
                {
                    "name": name,
                    "description": name,
                    "arguments": [{"name": argument_name} for argument_name in arguments],
                }
                for name, arguments in self._prompts.items()
            ]
        }


def _create_call_meta(params):
    return {"_meta": {"tabrelay/call": params["_meta"]["progressToken"]}}


def _run_input_round(rounds, params):
    state, responses = params.get("requestState"), params.get("inputResponses") or {}
    states = [round_state for _, round_state in rounds]
    if state is not None and state not in states:
        raise ScenarioRpcError({"code": -32602, "message": "Invalid requestState"})
    round_index = states.index(state) if state else 0
    round_index += all(isinstance(responses.get(key), dict) for key in rounds[round_index][0])
    if round_index < len(rounds):
        return create_input_required_result(*rounds[round_index])
    return create_text_result(f"Hello, state-ok: {json.dumps(responses)}")


def _request_supported_inputs(params):
    capabilities = params["_meta"][META_PREFIX + "clientCapabilities"]
    input_requests = {
        "elicitation": NAME_ELICITATION,
        "sampling": create_sampling_request("Hi"),
        "roots": ROOTS_REQUEST,
    }
    return create_input_required_result(
        {key: input_request for key, input_request in input_requests.items() if key in capabilities}
    )


def _get_prompt(params):
    arguments = params.get("arguments", {})
    match params["name"]:
        case "test_prompt_with_embedded_resource":
            return create_prompt_result(
                create_resource_block(arguments["resourceUri"]), create_text_block("Read this.")
            )
        case "test_prompt_with_image":
            return create_prompt_result(IMAGE_BLOCK, create_text_block("Look at this."))
        case "test_input_required_result_prompt" if not params.get("inputResponses"):
            return create_input_required_result(
                {
                    "user_context": create_elicitation_request(
                        "Which context?", context=STRING_SCHEMA
                    )
                }
            )
    return create_prompt_result(create_text_block(f"A prompt with {arguments}"))


def _read_resource(params):
    uri = params["uri"]
    if uri not in RESOURCE_URIS and not uri.startswith("test://template/"):
        raise ScenarioRpcError(
            {"code": -32002, "message": "Resource not found", "data": {"uri": uri}}
        )
    if uri.endswith("binary"):
        return {"contents": [{"uri": uri, "mimeType": "image/png", "blob": IMAGE_BLOCK["data"]}]}
    return {"contents": [{"uri": uri, "mimeType": "text/plain", "text": f"The text of {uri}"}]}
