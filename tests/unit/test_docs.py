"""The documentation's links resolve, and its reference pages match the code."""

import argparse
import re
from pathlib import Path

import msgspec
import pytest

from app.cli.parser import COMMANDS, run_command_line
from relay.config.client_profile import ClientProfile
from relay.config.settings import Settings

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
DOCUMENTS = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *PAGES]
CLI_REFERENCE = ROOT / "docs/reference/cli.md"
CONFIGURATION_REFERENCE = ROOT / "docs/reference/configuration.md"
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
# A path in a sample reference bundle, not a page of the manual.
SAMPLE_PATH = "docs/guide.md"


def read_prose(path):
    """The Markdown in `path`, without fenced code blocks."""
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text("utf-8"))


def read_sections(path):
    """Each heading's text, without backticks, and the content up to the next heading."""
    _, *parts = HEADING.split(read_prose(path))
    return {title.strip("`"): body for title, body in zip(parts[::2], parts[1::2], strict=True)}


def read_anchors(path):
    titles = HEADING.findall(read_prose(path))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def iterate_relative_links(path):
    """Yield the target file and the anchor of each relative link in `path`."""
    for link in re.findall(r"\]\(([^)\s]+)\)", read_prose(path)):
        if "://" not in link:
            target, _, anchor = link.partition("#")
            yield (path.parent / target).resolve() if target else path, anchor


def iterate_source_files():
    for directory in ("app", "relay", "widgets", "screenshots", "tests"):
        for path in (ROOT / directory).rglob("*"):
            if path.suffix in (".py", ".js", ".toml") and "node_modules" not in path.parts:
                yield path


def capture_parser(command, monkeypatch):
    """The parser that prints `tabrelay COMMAND --help`."""
    parsers = []
    monkeypatch.setattr(argparse.ArgumentParser, "print_help", lambda self: parsers.append(self))
    with pytest.raises(SystemExit):
        run_command_line([command, "--help"])
    return parsers[0]


def iterate_commands(name, parser):
    """Yield the full name and the options of each command that has no subcommands."""
    actions = parser._actions  # noqa: SLF001 (argparse has no public API for introspection)
    groups = [action for action in actions if action.nargs == argparse.PARSER]
    if not groups:
        yield name, {option for action in actions for option in action.option_strings}
    for group in groups:
        for subcommand, subparser in group.choices.items():
            yield from iterate_commands(f"{name} {subcommand}", subparser)


def get_setting_keys():
    """The keys of each table of config.toml, by its TOML header."""

    def get_keys(struct_info):
        return {field.encode_name for field in struct_info.fields}

    # A profile's `name` is the NAME in its header.
    keys = {"[clients.NAME]": get_keys(msgspec.inspect.type_info(ClientProfile)) - {"name"}}
    for field in msgspec.inspect.type_info(Settings).fields:
        if isinstance(field.type, msgspec.inspect.StructType):
            keys[f"[{field.encode_name}]"] = get_keys(field.type)
        elif isinstance(field.type, msgspec.inspect.ListType):
            keys[f"[[{field.encode_name}]]"] = get_keys(field.type.item_type)
        elif field.encode_name != "clients":
            keys[f"[{field.encode_name}.NAME]"] = get_keys(field.type.value_type)
    return keys


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_relative_links_resolve(path):
    broken_links = [
        f"{target}#{anchor}"
        for target, anchor in iterate_relative_links(path)
        if not target.exists() or (anchor and anchor not in read_anchors(target))
    ]
    assert broken_links == []


def test_docs_paths_in_source_files_exist():
    missing_paths = [
        f"{path.relative_to(ROOT)}: {docs_path}"
        for path in iterate_source_files()
        for docs_path in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8"))
        if docs_path != SAMPLE_PATH and not (ROOT / docs_path).is_file()
    ]
    assert missing_paths == []


def test_readme_links_to_every_page():
    targets = {target for target, _ in iterate_relative_links(ROOT / "README.md")}
    assert set(PAGES) - targets == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_cli_reference_has_every_subcommand_and_option(command, monkeypatch):
    sections = read_sections(CLI_REFERENCE)
    for name, options in iterate_commands(command, capture_parser(command, monkeypatch)):
        documented = re.findall(r"`(--?[\w-]+)", sections[name] + sections["Common options"])
        assert options - set(documented) == set(), name


@pytest.mark.parametrize(("header", "keys"), get_setting_keys().items())
def test_configuration_reference_has_exactly_the_setting_keys(header, keys):
    first_cells = re.findall(r"(?m)^\|([^|]+)\|", read_sections(CONFIGURATION_REFERENCE)[header])
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) == keys
