"""Matches a source against a name that the user gave in a setting or a command."""

from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache

from relay.core.model.source import Source
from relay.util.errors import UserError
from relay.util.origins import DEFAULT_PORTS, LOOPBACK_HOSTS, is_origin, parse_origin, split_origin

# Joins a page's claimed origin to that of the script host, in `Source.app`.
CLAIM_SEPARATOR = " via "


def matches_source(pattern: str | None, source: Source, *, is_restrictive: bool = False) -> bool:
    """Whether `pattern` is the id, origin, server name or profile of `source`. None matches all.

    A restriction also applies to what the source only may be: the origin that a page claims,
    another loopback host, or an app whose profile is not confirmed by its tool list.
    """
    if pattern is None or pattern == source.id:
        return True
    profile = source.profile or (source.candidate_profile if is_restrictive else None)
    profile_names = (profile.name, profile.title) if profile else ()
    return _matches_app(pattern, source.app, profile_names, is_restrictive)


@lru_cache(4096)
def _matches_app(
    pattern: str, app: str, profile_names: tuple[str, ...], is_restrictive: bool
) -> bool:
    if pattern in (app, "*"):
        return True
    origins = app.split(CLAIM_SEPARATOR)
    # A page chooses its claim, so the claim must not match another source or a wildcard.
    if CLAIM_SEPARATOR in pattern or (len(origins) > 1 and not is_restrictive):
        return False
    pattern = pattern.strip().casefold()
    names = [*profile_names, app]
    # A bare word or wildcard is meant for a server's name, and must not select a host.
    omits_scheme = "://" not in pattern and ("." in pattern or ":" in pattern)
    for origin in filter(is_origin, origins):
        names += _list_origin_spellings(origin, omits_scheme, is_restrictive)
    return any(
        name == spelling or fnmatchcase(name, spelling)
        for spelling in _list_pattern_spellings(pattern, omits_scheme)
        for name in map(str.casefold, names)
    )


def _list_pattern_spellings(pattern: str, omits_scheme: bool) -> list[str]:
    """A URL as copied from the browser is equivalent to its origin."""
    spellings = ["/".join(pattern.split("/")[: 1 if omits_scheme else 3])]
    with suppress(UserError):
        spellings.append(parse_origin(pattern))
    return spellings


def _list_origin_spellings(origin: str, omits_scheme: bool, is_restrictive: bool) -> list[str]:
    scheme, host, port = split_origin(origin)
    hosts = {host, host.removesuffix("."), host.removesuffix(".") + "."}
    with suppress(UnicodeError):
        hosts.add(host.encode().decode("idna"))
    if is_restrictive and host in LOOPBACK_HOSTS:
        hosts.update(LOOPBACK_HOSTS)
    prefix = "" if omits_scheme else f"{scheme}://"
    suffixes = [f":{port}"] if port else ["", f":{DEFAULT_PORTS[scheme]}"]
    return [prefix + spelling + suffix for spelling in hosts for suffix in suffixes]


def create_unknown_source_error(name: str) -> UserError:
    return UserError(f"There is no source {name}. `tabrelay status` lists them.")
