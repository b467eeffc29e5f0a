import pytest

from relay.proxies.http.channels import MAX_CHANNELS_PER_TOKEN, ChannelPool
from relay.proxies.http.hub_connector import HubConnector
from relay.proxies.http.responses import HttpError
from relay.storage.tokens import Token
from tests.support.waiting import find_free_port


def test_channel_pool_at_limit_evicts_longest_idle_session():
    pool, token = ChannelPool(HubConnector(find_free_port())), Token("ada", "")
    session_ids = [pool.create_session(token)[0] for _ in range(MAX_CHANNELS_PER_TOKEN + 1)]
    assert pool.get_session(token, session_ids[1]) is not pool.get_session(token, session_ids[2])
    with pytest.raises(HttpError, match="no such session"):
        pool.get_session(token, session_ids[0])
