"""Runs the official MCP conformance suite against the HTTP gateway and a ConformanceTab."""

import json
import re
import subprocess
from contextlib import closing

import pytest

from tests.conformance.fixtures import ConformanceTab
from tests.conformance.proxy import run_token_proxy
from tests.support import requirements
from tests.support.gateway import GatewayFixture
from tests.support.hub_fixture import HubFixture, stop_hubs
from tests.support.waiting import wait_until

SCORED_SCENARIO_COUNTS = {"2025-11-25": 30, "2026-07-28": 37}
# Unscored scenarios that must also pass. The others require tasks or resumable streams.
UNSCORED_SCENARIOS = {
    "2025-11-25": ["server-session-lifecycle", "json-schema-2020-12"],
    "2026-07-28": [
        "http-header-validation",
        "http-custom-header-server-validation",
        "json-schema-2020-12",
    ],
}


@pytest.fixture
def direct_tab(hub):
    ConformanceTab(hub)


@pytest.fixture
def tab_behind_stdio(hub, home, monkeypatch):
    """Put the tab behind a second hub's `tabrelay stdio`, because the suite supports only HTTP."""
    with monkeypatch.context() as patch:
        patch.setenv("TABRELAY_HOME", inner_home := str(home / "inner"))
        inner_hub = HubFixture()
        ConformanceTab(inner_hub)
    hub.get_status()
    home_variable = f"TABRELAY_HOME={inner_home}"
    add_process = hub.run_cli(
        "server", "add", "inner", "--env", home_variable, "--", *inner_hub.create_command("stdio")
    )
    assert add_process.returncode == 0, add_process.stderr
    wait_until(lambda: hub.list_sources("ready"), "the inner hub as a source")
    yield
    log = stop_hubs(home)
    inner_hub.close()
    monkeypatch.setenv("TABRELAY_HOME", inner_home)
    assert "Traceback" not in (log := log + stop_hubs(inner_home)), log


@pytest.mark.parametrize("revision", SCORED_SCENARIO_COUNTS)
@pytest.mark.parametrize("tab_fixture", ["direct_tab", "tab_behind_stdio"])
def test_conformance_suite_passes_all_scored_scenarios(
    hub, request, tmp_path, tab_fixture, revision
):
    node = requirements.require_node(22)
    suite_directory = requirements.require_node_modules() / "@modelcontextprotocol/conformance"
    requirements_yaml = (suite_directory / f"requirements/{revision}.yaml").read_text()
    scored_scenarios = re.findall(
        r"- (\S+)", re.search(r"^server:\n(.*?)^\S", requirements_yaml, re.S | re.M)[1]
    )
    assert len(scored_scenarios) == SCORED_SCENARIO_COUNTS[revision]
    request.getfixturevalue(tab_fixture)

    with closing(GatewayFixture(hub)) as gateway, run_token_proxy(gateway) as url:
        options = ["--url", url, "--requirements", revision, "-o", tmp_path]
        suite_process = subprocess.run(
            [node, suite_directory / "dist/index.js", "server", *options],
            capture_output=True,
            text=True,
        )

    checks = {
        re.match(r"server-(.*)-\d{4}-\d\d-\d\dT", file.parent.name)[1]: json.loads(file.read_text())
        for file in tmp_path.glob("*/checks.json")
    }
    failures = {
        f"{scenario}: {check['id']}": check.get("errorMessage")
        for scenario in scored_scenarios + UNSCORED_SCENARIOS[revision]
        for check in checks[scenario]
        if check["status"] in ("FAILURE", "WARNING")
    }
    assert failures == {}
    assert all(
        any(check["status"] == "SUCCESS" for check in checks[scenario])
        for scenario in scored_scenarios
    )
    assert suite_process.returncode == 0, suite_process.stdout[-3000:] + suite_process.stderr
