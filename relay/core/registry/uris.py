"""Resource URIs: aliases that name an app, and matching against URI templates."""

import re


def create_uri_alias(app: str, uri: str) -> str:
    """A URI that always refers to `uri` of `app`."""
    return f"tabrelay://{re.sub(r'[^A-Za-z0-9_.-]+', '-', app)}/{uri}"


def matches_uri_template(template: str, uri: str) -> bool:
    """Whether the template's literal parts occur in order. No foreign pattern is compiled."""
    prefix, *literals = re.split(r"\{[^{}]*\}", template)
    if not literals or not uri.startswith(prefix):
        return False
    offset = len(prefix)
    for literal in literals[:-1]:
        if (offset := uri.find(literal, offset)) < 0:
            return False
        offset += len(literal)
    return uri[offset:].endswith(literals[-1])
