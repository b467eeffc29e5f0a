"""pyproject.toml declares every package that the source imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.requirements import ROOT

OWN_PACKAGES = {"app", "widgets", "relay"}


def normalize_name(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def list_imported_packages():
    packages = set()
    for path in (path for name in OWN_PACKAGES for path in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                packages.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                packages.add(node.module.partition(".")[0])
    return packages - OWN_PACKAGES - sys.stdlib_module_names


def test_each_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {normalize_name(requirement) for requirement in project["dependencies"]}
    distributions = packages_distributions()
    imported = {
        normalize_name(distributions.get(package, [package])[0])
        for package in list_imported_packages()
    }
    assert "msgspec" in imported
    assert imported <= declared
