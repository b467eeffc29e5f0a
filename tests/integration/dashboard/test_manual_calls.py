"""Manual calls from the dashboard, against a real hub."""

from relay.protocol.hub.commands import UnpairTab
from tests.support.dashboard import run_dashboard
from tests.support.peers import NO_RESPONSE, create_tool

COUNT_SCHEMA = {
    "type": "object",
    "properties": {"count": {"type": "integer"}},
    "required": ["count"],
}
ORIGIN = "http://localhost:3000"


def list_call_arguments(tab):
    return [call["arguments"] for call in tab.calls]


async def test_manual_call_is_replayed_edited_copied(hub):
    tab = hub.connect_tab(["other", create_tool("plant", inputSchema=COUNT_SCHEMA)])
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("plant")
        await app.press_keys("tab", "/", ["plt"], "enter")
        await app.wait_for_text("count", "integer", "required")
        await app.press_keys("enter")
        await app.wait_for_text("Call plant")
        await app.press_keys("ctrl+s")
        assert "Call plant" in app.text, "a form with a missing field was sent"
        await app.press_keys("3", "ctrl+s")
        await app.wait_for_text("Dashboard", "plant", "ok")
        await app.press_keys("R")
        await app.wait_for_text("Replay plant?")
        await app.press_keys("escape")
        await app.wait_for_absence("Replay plant?")
        await app.press_keys("R")
        await app.wait_for_text("write", "in https://3dstreet.app")
        assert len(tab.calls) == 1
        await app.press_keys("y")
        await app.wait_until(lambda: app.text.count(" ok ") == 3, "two rows and the details")
        await app.press_keys("e")
        await app.wait_for_text("Resend plant")
        await app.press_keys("ctrl+u", "7", "ctrl+s")
        await app.wait_for_text("plant", "ok", '{"count":7}')
        await app.press_keys("Y")
        line = await app.wait_until(lambda: app.clipboard)
    assert list_call_arguments(tab) == [{"count": 3}, {"count": 3}, {"count": 7}]
    assert line == f"tabrelay call -p {hub.port} plant '{{\"count\":7}}'"


async def test_destructive_call_prompts_for_tab_then_confirmation(hub):
    hub.run_cli("allow", ORIGIN)
    wipe = create_tool("wipe", "destructive", _meta={"tabrelay/preview": True})
    preview = {"tabrelay/preview": lambda _: {"text": "It deletes 9 lanes."}}
    first_tab, second_tab = (
        hub.connect_tab([wipe], origin=ORIGIN, id=tab_id, handlers=preview)
        for tab_id in ("one", "two")
    )
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("wipe")
        await app.press_keys("tab", "enter")
        await app.wait_for_text("Call wipe")
        await app.press_keys("ctrl+s")
        await app.wait_for_text("Which tab runs wipe?")
        await app.press_keys("down", "enter")
        await app.wait_for_text("Confirm wipe?")
        await app.wait_for_text("It deletes 9 lanes.")
        assert second_tab.calls == []
        await app.press_keys("y")
        await app.wait_for_text("wipe", " ok ")
    assert (list_call_arguments(first_tab), list_call_arguments(second_tab)) == ([], [{}])


async def test_catalog_item_opens_with_form_values(hub):
    def get_greeting(request):
        content = {"type": "text", "text": f"Hello, {request['params']['arguments']['who']}"}
        return {"messages": [{"role": "user", "content": content}]}

    templates = [{"uriTemplate": "app://lane/{id}", "name": "lane"}]
    prompts = [{"name": "greet", "arguments": [{"name": "who", "required": True}]}]
    handlers = {
        "resources/list": lambda _: {"resources": [{"uri": "app://notes", "name": "notes"}]},
        "resources/templates/list": lambda _: {"resourceTemplates": templates},
        "resources/read": lambda r: {"contents": [{"uri": "", "text": f"of {r['params']['uri']}"}]},
        "prompts/list": lambda _: {"prompts": prompts},
        "prompts/get": get_greeting,
    }
    hub.connect_tab(["survey"], id="page", handlers=handlers)
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("Catalog 4")
        await app.press_keys("tab", "j", "enter")
        await app.wait_for_text("of app://notes")
        for typed_text, result in [("a b", "of app://lane/a%20b"), ("Ada", "Hello, Ada")]:
            await app.press_keys("tab", "tab", "j", "enter")
            await app.wait_for_text("^s open")
            await app.press_keys([typed_text], "ctrl+s")
            await app.wait_for_text(result)


async def test_input_request_is_answered_from_form(hub):
    def request_input(request):
        params = {"message": "How many?", "requestedSchema": COUNT_SCHEMA}
        meta = {"progressToken": request["params"]["_meta"]["progressToken"]}
        tab.send({"id": "q", "method": "elicitation/create", "params": params | {"_meta": meta}})
        return NO_RESPONSE

    tab = hub.connect_tab(["survey"], id="page", handlers={"survey": request_input})
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("survey")
        await app.press_keys("tab", "enter")
        await app.wait_for_text("Call survey")
        await app.press_keys("ctrl+s")
        await app.wait_for_text("How many?")
        await app.press_keys("5", "ctrl+s")
        await app.wait_for_absence("How many?")
        assert tab.wait_for_response("q")["result"] == {"action": "accept", "content": {"count": 5}}


async def test_form_of_lenient_tool_sends_mismatch_on_second_attempt(hub):
    schema = {"type": "object", "properties": {"count": {"type": "integer", "maximum": 5}}}
    tab = hub.connect_tab([create_tool("plant", inputSchema=schema)])
    async with run_dashboard(hub.port) as app:
        await app.wait_for_text("plant")
        await app.press_keys("tab", "enter")
        await app.wait_for_text("Call plant")
        await app.press_keys("9", "ctrl+s")
        await app.wait_for_text("differ from the schema")
        assert tab.calls == []
        await app.press_keys("ctrl+s")
        await app.wait_until(lambda: list_call_arguments(tab) == [{"count": 9}])


async def test_blocked_client_is_shown_in_dashboard_and_status(hub):
    client = hub.connect_client(name="claude-code")
    for tab_id in ("one", "two"):
        hub.connect_tab(["plant"], id=tab_id)
    async with run_dashboard(hub.port) as app:
        client.call("plant")
        await app.wait_for_text("Claude Code blocked ○")
        await app.wait_for_text("Claude Code is blocked: 2 tabs")
        assert "Claude Code is blocked: 2 tabs" in hub.run_cli("status").stdout


async def test_replay_rejects_masked_arguments_or_other_app(hub):
    hub.run_cli("allow", ORIGIN)
    client, recorded_tab = (
        hub.connect_client(),
        hub.connect_tab(["logIn", "save"], origin=ORIGIN, id="one"),
    )
    client.call("save")
    client.call("logIn", {"password": "hunter2"})
    client.close()
    hub.send_command(UnpairTab(recorded_tab.source))
    other_tab = hub.connect_tab(["logIn", "save"])
    async with run_dashboard(hub.port) as app:
        await app.select_row("logIn", " ok ")
        await app.press_keys("R")
        await app.wait_for_text("History has [masked]")
        await app.select_row("save", " ok ")
        await app.press_keys("R")
        await app.wait_for_text("write", f"in {ORIGIN}")
        await app.press_keys("y")
        await app.wait_for_text("Dashboard", "save", "wrong-source")
    assert other_tab.calls == []
