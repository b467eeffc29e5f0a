"""tokens.json: the hashes and restrictions of the HTTP gateway's bearer tokens."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

import msgspec

from relay.storage import json_files
from relay.util.errors import UserError
from relay.util.paths import get_home_path

TOKENS_FILE = "tokens.json"
MAX_TOKENS = 200


class Token(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Rejects unknown fields, so that a misspelled restriction is not read as no restriction."""

    name: str
    sha256: str
    room: str = ""
    read_only: bool = False
    created_at: float = msgspec.field(name="created", default=0.0)

    @property
    def id(self) -> str:
        """Differs for a new token of the same name. A gateway's generated token has no name."""
        return f"{self.name}:{self.sha256[:16]}"


class _TokensFile(msgspec.Struct, forbid_unknown_fields=True):
    version: int = json_files.FORMAT_VERSION
    tokens: list[Token] = []


def generate_secret() -> str:
    # The prefix identifies the token to secret scanners and to the user.
    return f"tabrelay_{os.urandom(24).hex()}"


def hash_secret(secret: bytes) -> str:
    """A generated secret has 192 random bits, so a slow hash function is unnecessary."""
    return sha256(secret).hexdigest()


def validate_token_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,39}", name):
        raise UserError("A token name must be at most 40 letters, digits or _ . @ - characters.")
    return name


def load_tokens() -> list[Token]:
    return json_files.load_file(get_home_path(TOKENS_FILE), _TokensFile).tokens


def find_revoked_token_ids(token_ids: set[str]) -> set[str]:
    """Return the ids in `token_ids` of stored tokens that are no longer valid."""
    stored_ids = {token_id for token_id in token_ids if not token_id.startswith(":")}
    try:
        return stored_ids - {token.id for token in load_tokens()}
    except UserError:
        return stored_ids  # The gateway reports the error, and accepts none of them either.


def create_token(name: str, room: str = "", *, read_only: bool = False) -> str:
    """Store a new token and return its secret, which cannot be retrieved later."""
    secret = generate_secret()
    with _edit_tokens() as tokens:
        if any(token.name == name for token in tokens):
            raise UserError(f"There is a token named {name}. Revoke it, or choose another name.")
        if len(tokens) >= MAX_TOKENS:
            raise UserError(f"The limit of {MAX_TOKENS} tokens is reached. Revoke one.")
        tokens.append(Token(name, hash_secret(secret.encode()), room, read_only, time.time()))
    return secret


def revoke_token(name: str) -> None:
    with _edit_tokens() as tokens:
        if all(token.name != name for token in tokens):
            # The message omits `name`, in case the user passed the secret instead.
            raise UserError("No token has that name. `tabrelay token list` shows the names.")
        tokens[:] = [token for token in tokens if token.name != name]


@contextmanager
def _edit_tokens() -> Iterator[list[Token]]:
    path = get_home_path(TOKENS_FILE)
    with json_files.lock_file(path):
        tokens = load_tokens()
        yield tokens
        json_files.save_file(
            path, msgspec.json.format(msgspec.json.encode(_TokensFile(tokens=tokens))) + b"\n"
        )
