import re
from collections import Counter

from relay.sources.tabs.page_script import (
    MODULE_DIRECTORY,
    MODULE_NAMES,
    build_bookmarklet,
    build_page_script,
)

FIREFOX_MAX_BOOKMARK_LENGTH = 65536


def test_module_names_match_module_directory():
    assert sorted(MODULE_NAMES) == sorted(path.stem for path in MODULE_DIRECTORY.iterdir())


def test_page_script_function_names_are_unique():
    function_names = re.findall(r"^(?:async )?function (\w+)", build_page_script(), re.MULTILINE)
    assert max(Counter(function_names).values()) == 1


def test_page_script_is_ascii_and_safe_to_inline():
    script = build_page_script()
    assert script.isascii() and "</script" not in script


def test_bookmarklet_length_is_within_firefox_limit():
    assert len(build_bookmarklet(12345)) < FIREFOX_MAX_BOOKMARK_LENGTH
