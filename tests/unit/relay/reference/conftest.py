from contextlib import ExitStack

import pytest

from relay.reference.bundles import operations
from relay.reference.library import Library
from tests.support.reference import PUPPETS, folder


@pytest.fixture(scope="module")
def library_of(tmp_path_factory):
    """Makes a library, in a home of its own, from folders or from dicts of files."""

    def make(**bundles):
        root = tmp_path_factory.mktemp("library")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TABRELAY_HOME", str(root / "home"))
            for name, one in bundles.items():
                operations.add_bundle(
                    name, folder(root / name, one) if isinstance(one, dict) else str(one)
                )
            return stack.enter_context(Library())

    with ExitStack() as stack:
        yield make


@pytest.fixture(scope="module")
def library(library_of):
    return library_of(puppets=PUPPETS)
