"""The real command on a pseudo-terminal."""

import signal
import sys

import pytest

from tests.support.peers import create_text_result, create_tool, get_result_text
from tests.support.terminal import Terminal

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")

ORIGIN = "http://localhost:3000"
CONTROL_SEQUENCES = ["\x1b]52;c;QQ==\x07", "\x1b[77m", "\x9b", "\u202e"]


def add_malicious_suffix(name):
    return f"{name}[/b]{''.join(CONTROL_SEQUENCES)}[@click=app.quit]x[/]"


def get_escaped_prefix(name):
    return f"{name}[/b]\\x1b]52"


def test_untrusted_text_is_escaped_on_every_screen(hub):
    hub.run_cli("allow", ORIGIN)
    field = {"enum": [add_malicious_suffix("choice")], "description": add_malicious_suffix("about")}
    schema = {"type": "object", "properties": {add_malicious_suffix("field"): field}}
    handlers = {
        "act": lambda _: create_text_result(add_malicious_suffix("result")) | {"isError": True},
        "prompts/list": lambda _: {
            "prompts": [{"name": "p", "title": add_malicious_suffix("prompt")}]
        },
        "resources/list": lambda _: {
            "resources": [{"uri": add_malicious_suffix("a:"), "name": "r"}]
        },
    }
    tool = create_tool("act", description=add_malicious_suffix("does"), inputSchema=schema)
    tab = hub.connect_tab([tool], origin=ORIGIN, id="page", handlers=handlers)
    tab.send({"method": "tabrelay/state", "params": {"title": add_malicious_suffix("T")}})
    client = hub.connect_client(name=add_malicious_suffix("C"))
    with Terminal(hub.create_command("dashboard"), (140, 30)) as terminal:

        def press_keys(keys, *texts):
            terminal.send_input(keys)
            terminal.wait_for_text(*texts)

        def close_dialog(title):
            terminal.send_input("\x1b")
            terminal.wait_until(lambda: title not in terminal.text)

        terminal.wait_for_text(
            get_escaped_prefix("C"), get_escaped_prefix("T"), get_escaped_prefix("a:")
        )
        client.call(add_malicious_suffix("N"))
        terminal.wait_for_text(get_escaped_prefix("N"))
        client.call("act")
        terminal.wait_for_text(get_escaped_prefix("result"))
        press_keys("\t", "w wrap")
        press_keys(
            "\t",
            get_escaped_prefix("does"),
            get_escaped_prefix("field"),
            get_escaped_prefix("about"),
        )
        press_keys("\r", "Call act", get_escaped_prefix("field"))
        close_dialog("Call act")
        press_keys("G", get_escaped_prefix("prompt"))
        tab.set_tools([tool | {"description": add_malicious_suffix("now")}])
        terminal.wait_for_text("v review")
        press_keys("v", "a accept", "now[/b]")
        close_dialog("a accept")
        press_keys("m", "ASK")
        client.start_call("act", {"extra": add_malicious_suffix("argument")})
        terminal.wait_for_text("Held", "argument[/b]")
        press_keys("2", "Origin", f"─ {get_escaped_prefix('T')}")
        press_keys("3", "Events and frames", get_escaped_prefix("T"))
        terminal.send_input("q")
        terminal.wait_until(lambda: terminal.process.poll() is not None)
        assert terminal.process.returncode == 0, terminal.text
    for control in CONTROL_SEQUENCES:
        assert control.encode() not in terminal.written


def test_suspended_dashboard_blocks_no_call(hub):
    hub.connect_tab([create_tool("look", "read")])
    client = hub.connect_client()
    hub.run_cli("read-only", "on")
    with Terminal(hub.create_command("dashboard"), (80, 24)) as terminal:
        terminal.wait_for_text("READ-ONLY")
        terminal.process.send_signal(signal.SIGSTOP)
        for _ in range(8):
            request_ids = [client.start_call("look", {"pad": "x" * 200}) for _ in range(100)]
            assert get_result_text(client.wait_for_response(request_ids[-1])) == "look"
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for_text("Calls 800 ─", "▌", " ok ")


def test_no_color_dashboard_shows_states_in_grayscale(hub):
    hub.connect_tab([create_tool("look", "read")])
    hub.run_cli("read-only", "on")
    hub.connect_client().call("look")
    with Terminal(hub.create_command("dashboard"), (80, 24), NO_COLOR="1") as terminal:
        terminal.wait_for_text("READ-ONLY", "▌", " ok ")
        for cell in terminal.cells:
            for color in (cell.fg, cell.bg):
                assert color == "default" or color[:2] == color[2:4] == color[4:]


def test_dashboard_without_terminal_suggests_status(hub):
    process = hub.run_cli("dashboard")
    assert process.returncode == 1 and "tabrelay status" in process.stderr
