"""Resolves import specifiers to `.d.ts` files, by the rules of `package.json`."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any

_SCRIPT_EXTENSION = re.compile(r"(?:\.d)?\.([cm]?)[jt]sx?$")
DECLARATION_EXTENSIONS = (".d.ts", ".d.mts", ".d.cts")


def find_declaration_file(path: str, files: Collection[str]) -> str | None:
    """Return the declaration file for the `path` of a script, directory or declaration file."""
    path = posixpath.normpath(path)
    candidates = (_SCRIPT_EXTENSION.sub(r".d.\1ts", path), f"{path}.d.ts", f"{path}/index.d.ts")
    for candidate in candidates:
        if (file := candidate.removeprefix("./")) in files:
            return file
    return None


def get_module_name(package_name: str) -> str:
    """Return the name that users import: `@types/babel__core` declares `@babel/core`."""
    module_name = package_name.removeprefix("@types/")
    is_scoped = module_name != package_name and "__" in module_name
    return "@" + module_name.replace("__", "/") if is_scoped else module_name


def find_entry_points(
    name: str, directory: str, package: dict[str, Any], files: Collection[str]
) -> dict[str, str]:
    """Map each import specifier that `package` allows to its file, with the main one first."""
    entry_points: dict[str, str] = {}
    exports = package.get("exports")
    if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
        exports = {".": exports} if exports else {"./*": "./*"}
    fallbacks = [package.get(key) for key in ("types", "typings", "main")]
    exports = {**exports, ".": [exports.get("."), *fallbacks, "index"]}
    for subpath, targets in sorted(exports.items()):
        for target in _iter_export_targets(targets):
            path = posixpath.join(directory, target)
            if "*" in subpath:
                for wildcard_value, file in _match_wildcard(path, files):
                    entry_points.setdefault(name + subpath[1:].replace("*", wildcard_value), file)
            elif entry_file := find_declaration_file(path, files):
                entry_points.setdefault(name + subpath[1:], entry_file)
    return entry_points


def get_package_name(module: str) -> str:
    return "/".join(module.split("/")[: 1 + module.startswith("@")])


def normalize_specifier(specifier: str) -> str:
    """Map `pkg/a.js`, `pkg/a` and `pkg/a/index.js` to the same string."""
    if "/" in specifier.lstrip("@"):
        specifier = _SCRIPT_EXTENSION.sub("", specifier)
    return specifier.removesuffix("/index")


def _iter_export_targets(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _iter_export_targets(item)
    elif isinstance(value, dict):
        yield from _iter_export_targets([value.get("types"), value.get("import"), *value.values()])


def _match_wildcard(pattern: str, files: Collection[str]) -> Iterator[tuple[str, str]]:
    prefix, _, suffix = posixpath.normpath(pattern).partition("*")
    suffix = _SCRIPT_EXTENSION.sub(r".d.\1ts", suffix)
    for file in files:
        if file.startswith(prefix) and file.endswith(suffix):
            wildcard_value = file.removeprefix(prefix).removesuffix(suffix)
            yield (
                wildcard_value if suffix else _SCRIPT_EXTENSION.sub(r".\1js", wildcard_value),
                file,
            )
