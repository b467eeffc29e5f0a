import json
import shutil

import pytest

from relay.reference.bundles import operations
from tests.support.reference import (
    PUPPETS_DIRECTORY,
    ArchiveServer,
    create_tarball,
    create_zip,
    read_puppets_files,
    write_files,
)
from tests.support.waiting import wait_until


@pytest.fixture
def puppets_bundle():
    return operations.add_bundle("puppets", str(PUPPETS_DIRECTORY))


def test_status_without_bundles_reports_empty_library(hub):
    assert "The library is empty" in hub.run_cli("reference", "status").stdout


def test_add_prints_summary_and_missing_packages(hub):
    output = hub.run_cli("reference", "add", "puppets", str(PUPPETS_DIRECTORY)).stdout
    assert output.startswith("Added puppets (puppets 1.2.3): 2 skills, 4 documents")
    assert "extend those of geometry" in output


def test_search_keywords_prints_api_and_docs_results(hub, puppets_bundle):
    output = hub.run_cli("reference", "search", "enable", "footlights").stdout
    assert output.startswith("Options.enableFootlights exists") and "docs/guide.md:7" in output


def test_search_api_json_reports_undeclared_name_without_docs(hub, puppets_bundle):
    result = json.loads(hub.run_cli("reference", "search", "--api", "--json", "usePuppet").stdout)
    assert (result["api"]["exists"], result["docs"]) == (False, None)


def test_refresh_deleted_location_keeps_index_and_refreshes_others(hub, tmp_path):
    directory = shutil.copytree(PUPPETS_DIRECTORY, tmp_path / "copy")
    hub.run_cli("reference", "add", "puppets", "copy", cwd=tmp_path)
    operations.add_bundle("second", str(PUPPETS_DIRECTORY))
    shutil.rmtree(directory)
    process = hub.run_cli("reference", "refresh")
    assert process.returncode == 1
    assert process.stderr.startswith(f"puppets was not refreshed. {directory} does not exist")
    assert process.stdout.startswith("Refreshed second")
    status = json.loads(hub.run_cli("reference", "status", "--json").stdout)
    assert [bundle["skills"] for bundle in status["bundles"]] == [2, 2]


def test_clear_without_names_removes_all_bundles(hub, puppets_bundle):
    operations.add_bundle("second", str(PUPPETS_DIRECTORY))
    assert hub.run_cli("reference", "clear").stdout == "Cleared puppets.\nCleared second.\n"
    assert hub.run_cli("reference", "search", "init").returncode == 1


def test_search_escapes_control_characters_in_bundle_text(hub, tmp_path):
    hub.run_cli("reference", "add", "a", write_files(tmp_path / "a", {"a.md": "needle \x1b[2J"}))
    assert "needle \\x1b[2J" in hub.run_cli("reference", "search", "needle").stdout


def test_add_escapes_control_characters_in_archive_path(hub, tmp_path):
    (tmp_path / "b.zip").write_bytes(create_zip({"../\x1b[2J.md": b"x"}))
    assert "../\\x1b[2J.md" in hub.run_cli("reference", "add", "b", str(tmp_path / "b.zip")).stderr


def test_page_offer_is_downloaded_only_on_request(hub):
    with ArchiveServer(bundle=create_tarball(read_puppets_files())) as server:
        client = hub.connect_client("--origin", server.origin)
        tab = hub.connect_tab(origin=server.origin, id="page")
        offer = {"name": "puppets", "url": f"{server.origin}/bundle"}
        tab.send({"method": "tabrelay/state", "params": {"reference": offer}})
        wait_until(lambda: "reference add puppets" in hub.run_cli("reference", "status").stdout)
        assert server.requests == []
        assert "No tab or server offers" in hub.run_cli("reference", "add", "other").stderr
        assert hub.run_cli("reference", "add", "puppets").returncode == 0
    assert "search_api" in client.list_tools()
