import pytest

from tests.support.core_harness import CoreHarness


@pytest.fixture
def core():
    return CoreHarness()
