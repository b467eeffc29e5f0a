import re

import pytest

from relay.core.adapt.names import sanitize_name


@pytest.mark.parametrize(
    ("name", "safe_name"),
    [("get-Scene_2", "get-Scene_2"), ("_x_", "_x_"), ("cart.add item", "cart_add_item")],
)
def test_sanitize_name_replaces_only_unsafe_characters(name, safe_name):
    assert sanitize_name(name, 64, set()) == safe_name


def test_sanitize_name_long_name_is_shortened_deterministically():
    assert sanitize_name("scene_" + "x" * 100 + "_delete", 24, set()) == "scene_xxxx_delete_70005f"


@pytest.mark.parametrize("max_length", [16, 49, 64])
def test_sanitize_name_colliding_names_become_unique(max_length):
    used_names = set()
    names = ["", "日本語", "中文", "a.b", "a b", "a_b", "ok\n", *["same"] * 50]
    for name in [*names, *(f"{'x' * 70}{n}{'x' * 70}" for n in range(50))]:
        safe_name = sanitize_name(name, max_length, used_names)
        assert re.fullmatch(rf"[A-Za-z0-9_-]{{1,{max_length}}}", safe_name)
        assert safe_name not in used_names
        used_names.add(safe_name)
