from contextlib import ExitStack, closing

import pytest

from tests.support.gateway import GatewayFixture


@pytest.fixture
def start_gateway(hub):
    """A function that starts `tabrelay http ARGS`. Each gateway is stopped after the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(
            closing(GatewayFixture(hub, *args, **options))
        )
