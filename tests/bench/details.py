"""Time to display a result, a comparison and a form, headless at 120x40.

python -m tests.bench.details
"""

import asyncio
import base64
import io
import json
import random
import statistics
import time

from msgspec import Raw
from PIL import Image
from rich.syntax import Syntax
from textual import events
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, Label, Static

from relay.protocol.hub.records import CallBody, CallRecord
from tests.support.widget_app import run_widget
from widgets.details import CallDetails
from widgets.details.diff_view import DiffView
from widgets.form import SchemaForm

RUN_COUNT = 3


def create_scene(size, edited_index=None):
    rng = random.Random(1)
    return [
        {
            "id": f"entity-{n}",
            "position": [round(rng.uniform(-99, 99), 2) for _ in range(3)],
            "material": {"color": f"#{rng.randrange(1 << 24):06x}", "visible": n != edited_index},
        }
        for n in range(size // 118)
    ]


def create_body(**block):
    return CallBody(result=Raw(json.dumps({"content": [block]}).encode()))


def create_text_body(value):
    return create_body(type="text", text=value if isinstance(value, str) else json.dumps(value))


def create_image_body():
    noise = Image.frombytes("RGB", (1280, 1000), random.Random(1).randbytes(3_840_000))
    noise.save(file := io.BytesIO(), "PNG")
    return create_body(type="image", data=base64.b64encode(file.getvalue()).decode())


def create_schema(fields):
    kinds = [{"type": "string"}, {"type": "number", "maximum": 9}, {"enum": ["a", "b"]}]
    return {"type": "object", "properties": {f"field{n}": kinds[n % 3] for n in range(fields)}}


async def measure_until_visible(app, expected_text, action):
    start = time.perf_counter()
    action()
    while expected_text not in app.text:
        await asyncio.sleep(0.002)
    return (time.perf_counter() - start) * 1000


async def measure_open(body, expected_text):
    async with run_widget(details := CallDetails(), (120, 40)) as (app, _):
        call = CallRecord(1, 0, "bench", "", "tools/call", "getScene", "tab", "read", "ok")
        return await measure_until_visible(
            app, expected_text, lambda: details.show_call(call, body)
        )


async def measure_diff(before, after):
    async with run_widget(view := DiffView(), (120, 40)) as (app, _):
        return await measure_until_visible(
            app, "1 changed", lambda: view.show_diff(before.result, after.result)
        )


async def measure_mount(create_widget, expected_text):
    async with run_widget(container := Vertical(), (120, 40)) as (app, _):
        return await measure_until_visible(
            app, expected_text, lambda: container.mount(create_widget())
        )


async def measure_key_press(form_schema, value=None):
    async with run_widget(SchemaForm(form_schema, value), (120, 40)) as (app, _):
        return await measure_until_visible(
            app, '"§', lambda: app.post_message(events.Key("§", "§"))
        )


def create_stock_json_view(value):
    return VerticalScroll(Static(Syntax(json.dumps(value, indent=2), "json")))


def create_stock_form(form_schema):
    return VerticalScroll(
        *(x for name in form_schema["properties"] for x in (Label(name), Input()))
    )


async def main():
    small, large = create_scene(64_000), create_scene(5_000_000)
    large_body, edited_body, small_schema, large_schema = (
        create_text_body(large),
        create_text_body(create_scene(5_000_000, 999)),
        create_schema(20),
        create_schema(200),
    )
    rows = [
        (
            "open 64 KB of JSON",
            (measure_open, create_text_body(small), "entity-1"),
            (measure_mount, lambda: create_stock_json_view(small), "entity-1"),
        ),
        ("open 5 MB of JSON", (measure_open, large_body, "entity-1"), None),
        (
            "open one 5 MB line",
            (measure_open, create_text_body("some words " * 455_000), "words"),
            None,
        ),
        (
            "open 5 MB, not ASCII",
            (measure_open, create_text_body(["größe 日本語 😀"] * 100_000), "größe"),
            None,
        ),
        ("open a 5 MB image", (measure_open, create_image_body(), "▀"), None),
        ("compare two of 5 MB", (measure_diff, large_body, edited_body), None),
        *(
            (
                f"open a form of {len(x['properties'])} fields",
                (measure_mount, lambda x=x: SchemaForm(x), "field1"),
                (measure_mount, lambda x=x: create_stock_form(x), "field1"),
            )
            for x in (small_schema, large_schema)
        ),
        (
            "open a form of 5,000 fields",
            (measure_mount, lambda: SchemaForm(create_schema(5000)), "field1"),
            None,
        ),
        ("a key among 20 fields", (measure_key_press, small_schema), None),
        ("a key among 5,000 fields", (measure_key_press, create_schema(5000)), None),
        ("a key beside a 5 MB value", (measure_key_press, small_schema, {"scene": large}), None),
    ]

    async def measure_median(measure, *arguments):
        return statistics.median([await measure(*arguments) for _ in range(RUN_COUNT)])

    heading = f"median of {RUN_COUNT}, ms"
    print(f"{heading:30}{'tabrelay':>10}{'stock Textual widgets':>23}{'ratio':>8}")
    for name, measurement, baseline in rows:
        elapsed = await measure_median(*measurement)
        line = f"{name:30}{elapsed:10.0f}"
        if baseline:
            baseline_elapsed = await measure_median(*baseline)
            line += f"{baseline_elapsed:23.0f}{baseline_elapsed / elapsed:7.1f}x"
        print(line, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
