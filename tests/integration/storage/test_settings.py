import subprocess
import sys

import pytest

from relay.core.model.source import Source
from relay.core.policy.matching import create_named_target
from relay.protocol.hub.commands import SetRule
from relay.storage.config_edit import set_config_value, set_rule
from relay.storage.config_file import load_settings
from relay.util.errors import UserError
from tests.support.peers import STREET_ORIGIN, get_relay_error, get_result_text
from tests.support.waiting import wait_until

DENY_CONFIG = '# header\n[[rules]]\ntool = "undo"  # never\ndecision = "deny"\n'


def create_target(name):
    return create_named_target(Source("tab-1", "tab", STREET_ORIGIN), "tools", name, ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f'{DENY_CONFIG}\n[[rules]]\ntool = "a"\n\ndecison = "deny"\n',
            r"line 9, `rules\[2\].decison`",
        ),
        ('[policy]\nconfirm = true\nmode = "aks"', r"line 3, `policy.mode`.*'aks'"),
        ("\n[calls]\ndetach_after = -1", r"line 3, `calls.detach_after`"),
        ('[polcy]\nmode = "ask"', r"line 1, `polcy`"),
        ('[[rules]]\ntool = "a"', r"line 1, `rules\[1\]`.*needs an `effect`"),
        ('[[rules]]\ntool = [\n"a",\n5]\neffect = "read"', r"line 2, `rules\[1\].tool\[2\]`"),
        ('[sources."https://a.test"]\n\nstart_of = true', r"line 3, .*start_of`"),
        ('[clients.codex]\nname_length = "long"', r"line 2, `clients.codex.name_length`"),
        ("[policy]\nmode = ask", r"line 2.*mode = ask"),
    ],
)
def test_invalid_config_error_names_key_and_line(home, text, expected):
    (home / "config.toml").write_text(text)
    with pytest.raises(UserError, match=expected):
        load_settings()


def test_config_with_bom_and_crlf_is_loaded(home):
    (home / "config.toml").write_bytes(DENY_CONFIG.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_settings().rules[0].decision == "deny"


def test_utf16_config_is_rejected(home):
    (home / "config.toml").write_bytes(DENY_CONFIG.encode("utf-16"))
    with pytest.raises(UserError, match="Save it again as UTF-8"):
        load_settings()


@pytest.mark.parametrize(
    "text", [DENY_CONFIG, '# header\nrules = [{tool = "undo", decision = "deny"}]  # never\n']
)
def test_config_edit_preserves_comments(home, text):
    (home / "config.toml").write_text(text)
    set_config_value("policy", "mode", "ask")
    set_rule(create_target("undo"), {"decision": "allow"})
    set_rule(create_target("undo"), {"effect": "view"})
    set_rule(create_target('a*"\n'), {"effect": "read"})
    settings = load_settings()
    assert [(rule.tool, rule.effect, rule.decision) for rule in settings.rules] == [
        ("undo", "view", "allow"),
        ("undo", None, "deny"),
        ('a[*]"\n', "read", None),
    ]
    set_rule(create_target("undo"), {"effect": None, "decision": None})
    assert (len(load_settings().rules), settings.policy.mode) == (2, "ask")
    assert all(comment in (home / "config.toml").read_text() for comment in ("# header", "# never"))


def test_invalid_config_reload_preserves_deny_rule(hub):
    client, _ = hub.connect_client(), hub.connect_tab(["undo"])
    config = hub.home / "config.toml"
    config.write_text(DENY_CONFIG)
    wait_until(lambda: client.call("undo")["result"].get("isError"))
    config.write_text(DENY_CONFIG.replace("decision", "decison"))
    assert "decison" in wait_until(lambda: hub.get_status().errors)[0]
    assert get_relay_error(client.call("undo"))["error"] == "denied"
    with pytest.raises(UserError, match="Nothing was changed"):
        hub.send_command(SetRule(STREET_ORIGIN, "undo", decision="allow"))
    hub.kill_hub()
    hub.connect_tab(["undo"])
    assert "decison" in get_relay_error(client.call("undo"))["message"]
    config.write_text("")
    wait_until(lambda: not hub.get_status().errors)
    assert get_result_text(client.call("undo")) == "undo"


EDITOR_SCRIPT = """
import resource, sys
from relay.storage.config_edit import set_config_value
if sys.argv[1] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
while True:
    set_config_value("calls", "detach_after", 7)
    print(flush=True)
"""


@pytest.mark.parametrize("failure_mode", ["kill", "full"])
def test_interrupted_write_preserves_config(home, failure_mode):
    (home / "config.toml").write_text(f"# {'x' * 100_000}\n{DENY_CONFIG}")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", EDITOR_SCRIPT, failure_mode], **pipes) as editor:
        if failure_mode == "kill":
            editor.stdout.readline()
            while not list(home.glob("*.tmp")):
                assert editor.poll() is None
            editor.kill()
        else:
            assert b"The file is unchanged" in editor.stderr.read()
    set_config_value("policy", "mode", "ask")
    assert load_settings().rules[0].decision == "deny"
