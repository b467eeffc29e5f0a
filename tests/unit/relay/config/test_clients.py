import pytest

from relay.config.client_profile import ClientProfile
from relay.config.clients import find_client_profile, validate_overrides


@pytest.mark.parametrize(
    ("client_name", "profile_name"),
    [
        ("claude-ai", "claude-desktop"),
        ("claude-code", "claude-code"),
        ("codex-mcp-client", "codex"),
        ("cursor-vscode", "cursor"),
        ("Visual Studio Code - Insiders", "vscode"),
        ("gemini-cli-mcp-client", "gemini"),
        ("copilot-cli", "copilot"),
        ("mcp", "default"),
        ("", "default"),
    ],
)
def test_find_profile_matches_client_name(client_name, profile_name):
    assert find_client_profile(client_name, {}).name == profile_name


def test_override_changes_only_specified_keys():
    original = find_client_profile("claude-code", {})
    overridden = find_client_profile("claude-code", {"claude-code": {"text_bytes": 9000}})
    assert (overridden.text_bytes, overridden.name_length) == (9000, original.name_length)
    assert find_client_profile("other", {"claude-code": {"text_bytes": 9000}}) == ClientProfile()


def test_user_profile_takes_precedence():
    overrides = {
        "zed": {"max_tools": 20},
        "custom": {"matches": ["CODEX-*"]},
        "default": {"plain_schemas": True},
    }
    assert find_client_profile("Zed", overrides).max_tools == 20
    assert find_client_profile("codex-mcp-client", overrides).name == "custom"
    assert find_client_profile("other", overrides).needs_simplified_schemas


def test_override_false_removes_limit():
    assert find_client_profile("cursor-vscode", {"cursor": {"max_tools": False}}).max_tools is None


@pytest.mark.parametrize(
    ("fields", "expected_pattern"),
    [
        ({"text_byts": 5000}, "text_byts.*clients.codex"),
        ({"text_bytes": "many"}, "clients.codex.text_bytes"),
        ({"message_bytes": False}, "clients.codex.message_bytes"),
        ({"name_length": 3}, ">= 16.*clients.codex.name_length"),
    ],
)
def test_invalid_override_error_names_key(fields, expected_pattern):
    with pytest.raises(ValueError, match=expected_pattern):
        validate_overrides({"codex": fields})


def test_override_uses_config_keys_of_renamed_attributes():
    overrides = {"claude-code": {"picture_pixels": 1024, "picture_bytes": False}}
    profile = find_client_profile("claude-code", overrides)
    assert (profile.max_image_pixels, profile.max_image_bytes) == (1024, None)
    assert profile.needs_simplified_schemas
