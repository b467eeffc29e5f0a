"""`Pairing`, called directly."""

import pytest

from relay.core.pairing.authorization import (
    CODE_LIFETIME_SECONDS,
    MAX_REJECTED_ORIGINS,
    REJECTION_LIFETIME_SECONDS,
    PairingGrant,
    PairingRejectedError,
)
from relay.core.pairing.trust import TabCredential
from tests.support.peers import STREET_ORIGIN

ORIGIN = "https://app.test"
SHARED_ORIGIN = "https://cdn.jsdelivr.net"


@pytest.fixture
def pairing(core):
    return core.relay.pairing


def assert_rejected(pairing, origin, reason, is_local=True, **options):
    with pytest.raises(PairingRejectedError, match=reason):
        pairing.authorize_tab(origin, is_local=is_local, **options)


@pytest.mark.parametrize("origin", [None, STREET_ORIGIN, ORIGIN])
def test_authorize_tab_accepts_program_or_trusted_origin_only_from_loopback(pairing, origin):
    pairing.trust.origins.append(ORIGIN)
    assert pairing.authorize_tab(origin, is_local=True) == PairingGrant()
    assert_rejected(pairing, origin, "From another machine", is_local=False)
    assert pairing.list_pending_origins() == []


@pytest.mark.parametrize("origin", ["null", "file://", ""])
def test_authorize_tab_rejects_non_http_origin_despite_code(pairing, origin):
    assert_rejected(pairing, origin, "Only http and https", code=pairing.create_code(""))


def test_authorize_tab_records_untrusted_origin_as_pending(pairing):
    for _ in range(2):
        assert_rejected(pairing, ORIGIN, "not trusted")
    assert pairing.list_pending_origins() == [ORIGIN]
    assert pairing.rejected_origins[ORIGIN].attempt_count == 2


def test_authorize_tab_rejects_revoked_profile_origin(core, pairing):
    pairing.trust.revoked[STREET_ORIGIN] = core.time
    assert_rejected(pairing, STREET_ORIGIN, "not trusted")


def test_authorize_tab_trusts_client_origin_until_revoked(core, pairing):
    client = core.connect_client().client
    client.origin, client.attached_at = ORIGIN, core.time
    assert pairing.authorize_tab(ORIGIN, is_local=True) == PairingGrant()
    pairing.trust.revoked[ORIGIN] = core.time + 1
    assert_rejected(pairing, ORIGIN, "not trusted")


def test_authorize_tab_never_trusts_shared_host(pairing):
    pairing.trust.origins.append(SHARED_ORIGIN)
    assert_rejected(pairing, SHARED_ORIGIN, "never trusted")
    grant = pairing.authorize_tab(SHARED_ORIGIN, is_local=True, may_be_embedded=True)
    assert grant == PairingGrant(needs_approval=True)


@pytest.mark.parametrize(("room", "expected_room"), [("red", "red"), ("", None)])
def test_authorize_tab_redeems_code_once(pairing, room, expected_room):
    code = pairing.create_code(room)
    grant = pairing.authorize_tab(ORIGIN, code=code, is_local=False)
    assert grant.new_key and grant.key_hash and grant.key_hash != grant.new_key
    assert grant.room == expected_room
    assert_rejected(pairing, ORIGIN, "expired or was used", code=code)


def test_authorize_tab_rejects_expired_code(core, pairing):
    code = pairing.create_code("")
    core.advance_time(CODE_LIFETIME_SECONDS)
    assert_rejected(pairing, ORIGIN, "expired or was used", code=code)


def test_authorize_tab_accepts_key_only_from_its_origin(core, pairing):
    first_grant = pairing.authorize_tab(ORIGIN, code=pairing.create_code(""), is_local=True)
    key, key_hash = first_grant.new_key, first_grant.key_hash
    pairing.trust.credentials[key_hash] = TabCredential(ORIGIN, "red", core.time)
    grant = pairing.authorize_tab(ORIGIN, key=key, is_local=False)
    assert grant == PairingGrant(key_hash, None, "red")
    assert_rejected(pairing, "https://other.test", "not trusted", key=key)
    assert_rejected(pairing, ORIGIN, "not trusted", key=key_hash)


def test_authorize_tab_clears_earlier_rejection(pairing):
    assert_rejected(pairing, ORIGIN, "not trusted")
    pairing.authorize_tab(ORIGIN, code=pairing.create_code(""), is_local=True)
    assert pairing.rejected_origins == {}


def test_rejected_origins_over_limit_evict_oldest(core, pairing):
    origins = [f"https://{index}.test" for index in range(MAX_REJECTED_ORIGINS + 1)]
    for origin in origins:
        assert_rejected(pairing, origin, "not trusted")
        core.advance_time(1)
    assert list(pairing.rejected_origins) == origins[1:]


def test_rejection_is_removed_when_origin_is_allowed_or_expires(core, pairing):
    for origin in (ORIGIN, "https://other.test"):
        assert_rejected(pairing, origin, "not trusted")
    pairing.trust.origins.append(ORIGIN)
    core.advance_time(REJECTION_LIFETIME_SECONDS)
    assert list(pairing.rejected_origins) == ["https://other.test"]
    core.advance_time(1)
    assert pairing.rejected_origins == {}
