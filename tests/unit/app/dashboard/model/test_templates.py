import pytest

from app.dashboard.model.templates import build_template_schema, expand_template
from relay.util.errors import UserError


@pytest.mark.parametrize(
    ("template", "uri"),
    [
        ("app://{a}/x", "app://p%2Fq%20r/x"),
        ("app://{a:3}", "app://p%2Fq"),
        ("file:///{+a}", "file:///p/q%20r"),
        ("app://x{/b,none}{?a,none,b}", "app://x/1?a=p%2Fq%20r&b=1"),
        ("app://x{?none}{#b}", "app://x#1"),
    ],
)
def test_template_expands_to_uri(template, uri):
    assert expand_template(template, {"a": "p/q r", "b": "1"}) == uri


def test_template_schema_requires_only_path_variables():
    schema = build_template_schema("app://{id}/{+path*}{?page}")
    assert (list(schema["properties"]), schema["required"]) == (
        ["id", "path", "page"],
        ["id", "path"],
    )


def test_template_with_invalid_prefix_length_raises():
    with pytest.raises(UserError, match="not a valid URI template"):
        build_template_schema("app://{id:x}")
