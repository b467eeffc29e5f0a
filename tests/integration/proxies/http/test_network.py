"""--allow-network, tested only on loopback."""

import datetime
import ipaddress
import json
import os
import ssl
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.browser import StaticSite, launch_chromium, serve_app_page
from tests.support.peers import STREET_ORIGIN, get_result_text
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

PAGE_URL = "https://app.test"


@pytest.fixture
def certificate_paths(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(1)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed_certificate = builder.add_extension(addresses, False).sign(key, hashes.SHA256())
    pem, no_encryption = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "cert.pem").write_bytes(signed_certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, no_encryption)
    )
    return str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")


def read_pairing_link(gateway):
    link = urlsplit(gateway.read_output_line(PAGE_URL))
    return parse_qs(link.query)["relay"][0], parse_qs(link.fragment)["tabrelay-code"][0]


def test_default_listeners_use_only_loopback(hub, start_gateway):
    for pid in (start_gateway().process.pid, hub.get_status().pid):
        hosts = {
            connection.laddr.ip
            for connection in psutil.Process(pid).net_connections()
            if connection.status == "LISTEN"
        }
        assert hosts and hosts <= {"127.0.0.1", "::1"}


def test_invalid_option_fails_before_hub_starts(hub, tmp_path):
    (tmp_path / "cert.pem").write_text("not one")
    for args, token, exit_code, expected_text in (
        (["--listen", "http://a:1"], "", 2, "HOST:PORT"),
        (["--token", "secret"], "", 2, "unrecognized"),
        (["--pair", PAGE_URL], "", 1, "--allow-network"),
        (["--tls-cert", str(tmp_path / "cert.pem")], "", 1, "PEM"),
        ([], "two words", 1, "TABRELAY_TOKEN"),
    ):
        process = hub.run_cli("http", *args, env=os.environ | {"TABRELAY_TOKEN": token})
        assert process.returncode == exit_code and expected_text in process.stderr, process.stderr
    assert not (hub.home / "ports").exists()


def test_remote_tab_over_tls_pairs_only_with_code_while_gateway_runs(
    hub, start_gateway, certificate_paths
):
    ssl_context = ssl.create_default_context(cafile=certificate_paths[0])
    tls_options = "--tls-cert", certificate_paths[0], "--tls-key", certificate_paths[1]
    gateway = start_gateway(
        "--allow-network", *tls_options, "--pair", f"{PAGE_URL}/edit", ssl_context=ssl_context
    )
    assert (
        gateway.url.startswith("https://")
        and gateway.connect_client().request("ping")["result"] == {}
    )
    initialize_request = {"id": 1, "method": "initialize"}
    assert gateway.send_request(initialize_request, {"Host": "192.0.2.1:1"}).status == 200
    assert gateway.send_request(initialize_request, {"Host": "other.test"}).status == 421
    tab_url, code = read_pairing_link(gateway)

    def connect_tab(query, origin=PAGE_URL):
        options = {
            "proxy": None,
            "legacy": True,
            "subprotocols": ["tabrelay.v1"],
            "ssl": ssl_context,
        }
        return connect(f"{tab_url}/?tab=one&{query}", origin=origin, **options)

    def is_refused(query, origin=PAGE_URL):
        try:
            with connect_tab(query, origin) as tab:
                tab.recv(TIMEOUT_SECONDS)
        except (InvalidStatus, ConnectionClosed):
            return True
        return False

    assert is_refused("") and is_refused("", STREET_ORIGIN) and is_refused("", None)
    with connect_tab(f"code={code}") as tab:
        key = json.loads(tab.recv(TIMEOUT_SECONDS))["params"]["key"]
    assert is_refused(f"code={code}")

    def is_tab_port_open():
        connections = psutil.Process(hub.get_status().pid).net_connections()
        return any(
            connection.laddr.port == urlsplit(tab_url).port and connection.status == "LISTEN"
            for connection in connections
        )

    hub.kill_hub()
    wait_until(is_tab_port_open, "the next hub's tab port")
    assert not is_refused(f"key={key}")
    print(file=gateway.process.stdin, flush=True)
    assert not is_refused(f"code={read_pairing_link(gateway)[1]}")
    gateway.close()
    wait_until(lambda: not is_tab_port_open(), "the tab port to close")


def test_browser_page_pairs_by_printed_link_and_after_reload(hub, start_gateway):
    gateway = start_gateway("--allow-network", "--public-host", "desk.test")
    client = gateway.connect_client()
    script = "tabrelay.registerTool({name: 'hello', description: 'Greets', execute: () => 'hi'})"
    with launch_chromium() as browser, StaticSite() as site:
        url = serve_app_page(site, hub.port, script, attributes='data-allow-hosts="desk.test"')
        print(url, file=gateway.process.stdin, flush=True)
        link, page = gateway.read_output_line(url), browser.new_page()
        assert "relay=ws://desk.test:" in link
        page.goto(link)
        wait_until(lambda: hub.list_sources("ready"), "the tab")
        assert get_result_text(client.call("hello")) == "hi"
        page.reload()
        page.wait_for_function("tabrelay.status.state === 'paired'")
        assert get_result_text(client.call("hello")) == "hi"
