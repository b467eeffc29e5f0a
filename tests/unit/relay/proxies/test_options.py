import pytest

from relay.proxies.http.options import GatewayOptions
from relay.util.errors import UserError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "desk.test", "0", ""])
def test_non_loopback_listener_requires_allow_network(host, monkeypatch):
    # A broken check then fails the test without binding a socket.
    monkeypatch.setattr("socket.socket", None)
    with pytest.raises(UserError, match="needs --allow-network"):
        GatewayOptions(hub_port=1, host=host).create_listener()
