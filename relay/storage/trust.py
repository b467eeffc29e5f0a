"""trust.json: the origins that the user allowed or revoked, and the hashes of tabs' keys."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from relay.core.pairing.trust import TabCredential, Trust
from relay.storage import json_files
from relay.util.errors import UserError
from relay.util.origins import is_shared_host, parse_origin
from relay.util.paths import get_home_path

TRUST_FILE = "trust.json"
MAX_CREDENTIALS = 500
CREDENTIAL_TTL_SECONDS = 30 * 86400


def load_trust() -> Trust:
    return json_files.load_file(get_home_path(TRUST_FILE), Trust)


def allow_origin(url: str) -> str:
    origin = parse_origin(url)
    if is_shared_host(origin):
        raise UserError(
            f"{origin} is a public script host, so it cannot be trusted permanently."
            " Approve such a page's tab in the dashboard."
        )
    with _edit_trust() as trust:
        trust.origins = sorted({*trust.origins, origin})
        trust.revoked.pop(origin, None)
    return origin


def revoke_origin(url: str) -> str:
    origin = parse_origin(url)
    with _edit_trust() as trust:
        trust.origins = [other for other in trust.origins if other != origin]
        trust.credentials = {
            key: credential
            for key, credential in trust.credentials.items()
            if credential.origin != origin
        }
        trust.revoked[origin] = time.time()
    return origin


def set_credential(key_hash: str, credential: TabCredential | None) -> None:
    with _edit_trust() as trust:
        min_issue_time = time.time() - CREDENTIAL_TTL_SECONDS
        unexpired = [
            (stored_hash, stored)
            for stored_hash, stored in trust.credentials.items()
            if stored_hash != key_hash and stored.issued > min_issue_time
        ]
        trust.credentials = dict(unexpired[-MAX_CREDENTIALS:]) | (
            {key_hash: credential} if credential else {}
        )


@contextmanager
def _edit_trust() -> Iterator[Trust]:
    path = get_home_path(TRUST_FILE)
    with json_files.lock_file(path):
        trust = load_trust()
        yield trust
        json_files.save_file(path, msgspec.json.format(msgspec.json.encode(trust)) + b"\n")
