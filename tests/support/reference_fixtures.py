"""Fixtures that the unit and integration tests of the reference library share."""

from contextlib import ExitStack

import pytest

from relay.reference.bundles import operations
from relay.reference.library import Library
from tests.support.reference import PUPPETS_DIRECTORY, write_files


@pytest.fixture(scope="module")
def create_library(tmp_path_factory):
    """A factory for a library in a new home. Each keyword is a directory or a dict of files."""

    def create_library(**bundles):
        root = tmp_path_factory.mktemp("library")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TABRELAY_HOME", str(root / "home"))
            for name, source in bundles.items():
                location = write_files(root / name, source) if isinstance(source, dict) else source
                operations.add_bundle(name, str(location))
            return stack.enter_context(Library())

    with ExitStack() as stack:
        yield create_library


@pytest.fixture(scope="module")
def library(create_library):
    return create_library(puppets=PUPPETS_DIRECTORY)
