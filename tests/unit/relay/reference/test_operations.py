import stat
import tarfile
import zipfile
from pathlib import Path

import pytest

from relay.reference.bundles import operations, store
from relay.reference.bundles.limits import DEFAULT_LIMITS, BundleLimits
from relay.reference.library import Library
from relay.util.errors import UserError
from tests.support.reference import (
    PUPPETS_DIRECTORY,
    add_manifest,
    create_tarball,
    create_zip,
    read_puppets_files,
    write_files,
)


@pytest.fixture
def add_archive(tmp_path):
    def add_archive(archive, **options):
        (tmp_path / "archive").write_bytes(archive)
        return operations.add_bundle("puppets", str(tmp_path / "archive"), **options)

    return add_archive


def is_declared(name):
    with Library() as library:
        return library.search_api(name, 1).exists


def create_tar_link(link_type):
    member = tarfile.TarInfo("package/notes.md")
    member.type, member.linkname = link_type, "docs/guide.md"
    return member


def create_zip_link():
    member = zipfile.ZipInfo("notes.md")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("create_archive", [create_tarball, create_zip])
def test_add_archive_matches_its_directory(add_archive, create_archive):
    summary = operations.add_bundle("puppets", str(PUPPETS_DIRECTORY)).format_summary()
    assert summary.startswith("puppets (puppets 1.2.3): 2 skills, 4 documents, ")
    add_archive(create_archive(read_puppets_files()))
    assert store.load_bundle("puppets").format_summary() == summary


@pytest.mark.parametrize("create_archive", [create_tarball, create_zip])
def test_add_matching_manifest_marks_bundle_verified(add_archive, create_archive):
    assert add_archive(
        create_archive(add_manifest(read_puppets_files() | {"logo.png": b"\0"}))
    ).is_verified


def test_add_web_app_manifest_is_ignored(add_archive):
    assert not add_archive(
        create_zip(read_puppets_files() | {"manifest.json": b'{"name": "Puppets"}'})
    ).is_verified


def test_add_single_file_creates_bundle():
    assert operations.add_bundle("a", str(PUPPETS_DIRECTORY / "types/stage.d.ts")).symbol_count == 3
    assert is_declared("a.stage.width")


VALID_FILES = add_manifest(read_puppets_files() | {"logo.png": b"\0"})
INVALID_ARCHIVES = {
    "logo.png has a different SHA-256": create_zip(VALID_FILES | {"logo.png": b"\1"}),
    "docs/guide.md has 1 bytes": create_zip(VALID_FILES | {"docs/guide.md": b"x"}),
    "more.md is not listed": create_zip(VALID_FILES | {"more.md": b"x"}),
    "logo.png is missing": create_zip(
        {path: VALID_FILES[path] for path in VALID_FILES if path != "logo.png"}
    ),
    "Cannot parse manifest.json": create_zip(VALID_FILES | {"manifest.json": b'{"files": ['}),
    "/../up.md is outside": create_tarball(VALID_FILES | {"../up.md": b"x"}),
    "/abs.md is outside": create_tarball({"/abs.md": b"x"}, prefix=""),
    "C:/up.md is outside": create_zip({"C:\\up.md": b"x"}),
    "package/notes.md is a link": create_tarball(
        read_puppets_files(), create_tar_link(tarfile.SYMTYPE)
    ),
    "is a link or": create_tarball(read_puppets_files(), create_tar_link(tarfile.LNKTYPE)),
    "^notes.md is a link": create_zip(read_puppets_files() | {create_zip_link(): b"docs/guide.md"}),
    "contains a.md twice": create_zip({"a.md": b"x", "./a.md": b"y"}),
    "header in the archive exceeds": create_tarball({"a" * DEFAULT_LIMITS.max_file_bytes: b""}),
    "Cannot read the bundle": create_tarball(read_puppets_files())[:-300],
    "not a directory, a tarball or a zip": b"<html>Please sign in</html>",
    "has no SKILL.md": create_zip({"index.js": b"x"}),
    "a.md is not UTF-8": create_zip({"a.md": "text".encode("utf-16")}),
    "a.md exceeds the limit of 16 MiB": create_zip(
        {"a.md": b" " * (DEFAULT_LIMITS.max_file_bytes + 1)}
    ),
    "nests its types too deeply": create_zip(
        {"a.d.ts": b"type A = %b" % (b"{a:" * 999 + b"}" * 999)}
    ),
}


@pytest.mark.parametrize("message", INVALID_ARCHIVES)
def test_add_invalid_archive_keeps_previous_bundle(add_archive, home, message):
    add_archive(create_zip({"a.d.ts": b"export const old: 1"}))
    initial_paths = sorted(home.rglob("*"))
    with pytest.raises(UserError, match=message):
        add_archive(INVALID_ARCHIVES[message])
    assert is_declared("old")
    assert sorted(home.rglob("*")) == initial_paths


@pytest.mark.parametrize(
    "limit", ["max_archive_bytes", "max_unpacked_bytes", "max_text_bytes", "max_file_count"]
)
def test_add_over_limit_stores_nothing(add_archive, limit):
    with pytest.raises(UserError, match="Add a subset"):
        add_archive(create_tarball(read_puppets_files()), limits=BundleLimits(**{limit: 3}))
    assert not store.get_library_directory().exists()


def test_add_directory_with_symlink_is_rejected(tmp_path):
    root = write_files(tmp_path / "in", {"a.md": "x"})
    (tmp_path / "in/b.md").symlink_to(PUPPETS_DIRECTORY / "docs/guide.md")
    with pytest.raises(UserError, match=r"b\.md is a link"):
        operations.add_bundle("a", root)


@pytest.mark.parametrize("name", ["..", "a/b", "", "-a", "a\n", "a" * 65])
def test_add_invalid_name_is_rejected(name):
    with pytest.raises(UserError, match="Invalid bundle name"):
        operations.add_bundle(name, str(PUPPETS_DIRECTORY))


def test_refresh_replaces_index_without_affecting_open_library(tmp_path):
    operations.add_bundle("a", write_files(tmp_path / "in", {"a.d.ts": "export const old: 1"}))
    with Library() as open_library:
        write_files(tmp_path / "in", {"a.d.ts": "export const updated: 1"})
        operations.refresh_bundle("a")
        assert open_library.search_api("old", 1).exists
    assert (is_declared("old"), is_declared("updated")) == (False, True)
    assert len(list(store.get_bundle_directory("a").iterdir())) == 2


def test_add_and_remove_leave_unmanaged_directories_unchanged(tmp_path):
    operations.add_bundle("managed", str(PUPPETS_DIRECTORY))
    root = store.get_library_directory()
    write_files(root, {"unmanaged/notes.md": "user data"})
    (root / "managed").rename(tmp_path / "moved")
    (root / "linked").symlink_to(tmp_path / "moved")
    for name in ("unmanaged", "linked"):
        with pytest.raises(UserError, match="No bundle is named"):
            operations.remove_bundle(name)
        with pytest.raises(UserError, match="Choose another name"):
            operations.add_bundle(name, str(PUPPETS_DIRECTORY))
    assert (root / "unmanaged/notes.md").read_text() == "user data"
    assert len(list((tmp_path / "moved").iterdir())) == 2


def test_remove_last_bundle_deletes_library_directory():
    operations.add_bundle("a", str(PUPPETS_DIRECTORY))
    operations.remove_bundle("a")
    assert not store.get_library_directory().exists()


@pytest.mark.parametrize("corrupt_index", [Path.unlink, lambda path: path.write_text("x" * 999)])
def test_damaged_index_is_reported_until_refresh(corrupt_index):
    corrupt_index(operations.add_bundle("a", str(PUPPETS_DIRECTORY)).index_path)
    with Library() as library:
        assert not library.bundles
        assert "tabrelay reference refresh" in library.errors[0]
    operations.refresh_bundle("a")
    assert is_declared("init")
