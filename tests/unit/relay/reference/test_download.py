from types import SimpleNamespace

import pytest

from relay.reference.bundles import operations, store
from relay.reference.bundles.offers import fetch_offer
from relay.storage.servers import ServerConfig, edit_servers
from relay.util.errors import UserError
from tests.support.reference import (
    PUPPETS_DIRECTORY,
    ArchiveServer,
    create_tarball,
    read_puppets_files,
)

ARCHIVE = create_tarball(read_puppets_files())


@pytest.fixture
def other_server():
    with ArchiveServer(bundle=ARCHIVE) as server:
        yield server


@pytest.fixture
def server(other_server):
    with ArchiveServer(
        bundle=ARCHIVE, moved="/bundle", external=f"{other_server.origin}/bundle"
    ) as server:
        yield server


def create_offering_source(app, url, kind="tab", state="ready", name="puppets"):
    return SimpleNamespace(app=app, kind=kind, state=state, reference={"name": name, "url": url})


def test_download_reports_progress(server):
    reports = []
    operations.add_bundle(
        "a", f"{server.origin}/moved", on_progress=lambda *report: reports.append(report)
    )
    assert ("Downloading", len(ARCHIVE), len(ARCHIVE)) in reports
    assert [*dict.fromkeys(report[0] for report in reports)] == [
        "Downloading",
        "Reading",
        "Indexing",
    ]


def test_download_sends_token_only_to_initial_origin_without_storing_it(
    server, other_server, monkeypatch
):
    monkeypatch.setenv("KEY", "first")
    operations.add_bundle("a", f"{server.origin}/external", token_variable="KEY")
    monkeypatch.setenv("KEY", "second")
    operations.refresh_bundle("a")
    assert server.requests == [("/external", "Bearer first"), ("/external", "Bearer second")]
    assert other_server.requests == [("/bundle", None)] * 2
    assert "second" not in repr(store.load_bundle("a"))


def test_download_token_passed_as_variable_name_is_not_printed(server):
    with pytest.raises(UserError, match=r"^The variable passed to --token-env is empty"):
        operations.add_bundle("a", f"{server.origin}/bundle", token_variable="sk-secret")


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ((401, {}, b""), "401 Unauthorized. Pass a token"),
        ((404, {}, b""), "404 Not Found. Check the URL"),
        ("/bad", "redirects more than 5 times"),
        (f"file://{PUPPETS_DIRECTORY}", "not an http or https URL"),
        ((200, {"Content-Length": 1 << 30}, b""), "exceeds the limit of 100 MiB"),
        ((200, {"Content-Length": 9}, b"short"), "ended after 5 of 9 bytes"),
    ],
)
def test_download_failure_reports_cause(server, route, message):
    server.routes["bad"] = route
    with pytest.raises(UserError, match=message):
        operations.add_bundle("a", f"{server.origin}/bad")
    assert store.list_bundle_names() == []


def test_download_url_with_user_name_is_rejected(server):
    with pytest.raises(UserError, match="contains a user name"):
        operations.add_bundle("a", server.origin.replace("//", "//user:secret@") + "/bundle")
    assert server.requests == []


def test_offer_on_page_origin_is_downloaded(server):
    assert fetch_offer(create_offering_source(server.origin, "/moved")).skill_count == 2


@pytest.mark.parametrize("url", ["/external", "{origin}/bundle", "//{host}/bundle"])
def test_offer_on_other_origin_is_rejected(server, other_server, url):
    url = url.format(origin=other_server.origin, host=other_server.origin.removeprefix("http://"))
    with pytest.raises(UserError, match=f"points to {other_server.origin}"):
        fetch_offer(create_offering_source(server.origin, url))
    assert other_server.requests == []


def test_offer_refresh_redirected_to_other_origin_is_rejected(server, other_server):
    fetch_offer(create_offering_source(server.origin, "/moved"))
    server.routes["moved"] = server.routes["external"]
    with pytest.raises(UserError, match="points to"):
        operations.refresh_bundle("puppets")
    assert other_server.requests == []


def test_offer_of_local_path_is_rejected(server):
    for app, url in [
        (server.origin, f"file:{PUPPETS_DIRECTORY}"),
        ("local program", str(PUPPETS_DIRECTORY)),
    ]:
        with pytest.raises(UserError):
            fetch_offer(create_offering_source(app, url))
    assert store.list_bundle_names() == []


def test_offer_does_not_replace_bundle_from_other_location(server):
    operations.add_bundle("puppets", str(PUPPETS_DIRECTORY))
    with pytest.raises(UserError, match="Clear it first"):
        fetch_offer(create_offering_source(server.origin, "/bundle"))


def test_offer_from_unapproved_tab_is_rejected(server):
    with pytest.raises(UserError, match="offers no bundle"):
        fetch_offer(create_offering_source(server.origin, "/bundle", state="unapproved"))


def test_offer_from_server_is_downloaded_with_its_headers(server):
    with edit_servers() as servers:
        servers["studio"] = ServerConfig(
            url=f"{server.origin}/mcp", headers={"Authorization": "Bearer s"}
        )
    fetch_offer(create_offering_source("studio", "bundle", "server"))
    assert server.requests == [("/bundle", "Bearer s")]


def test_offer_from_stdio_server_is_rejected(server):
    with edit_servers() as servers:
        servers["stdio"] = ServerConfig(command=["server"])
    with pytest.raises(UserError, match="has no web origin"):
        fetch_offer(create_offering_source("stdio", f"{server.origin}/bundle", "server"))
