"""The instructions that a client gets in its handshake."""

from tests.support.core_harness import CoreHarness


def test_instructions_share_client_limit():
    core = CoreHarness()
    for name, length in (("long", 5000), ("short", 100), ("longer", 9000)):
        core.connect_tab([], app=name, kind="server").instructions = name[0] * length
    text = core.relay.guidance.create_instructions(core.connect_client(name="claude-code").client)
    assert len(text) <= 2048
    assert "s" * 100 in text
    assert text.count("relay_status has the rest") == 2
