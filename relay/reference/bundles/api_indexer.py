"""Indexes a bundle's `.d.ts` files: their modules, blocks and symbols."""

import posixpath
from array import array
from collections import defaultdict
from functools import partial
from typing import Any

import msgspec
from msgspec import msgpack

from relay.reference.bundles.progress import ProgressCallback
from relay.reference.bundles.store import Bundle
from relay.reference.index import markdown, tokenizer
from relay.reference.index.database import BundleIndex, ModuleGraph, NameIndex
from relay.reference.index.syntax import GLOBAL, Symbol
from relay.reference.index.tokenizer import split_camel_case
from relay.reference.typescript import packages
from relay.reference.typescript.declaration_parser import ParsedApi, parse_file
from relay.reference.typescript.exports import UNLISTED_RANK, annotate_symbols
from relay.reference.typescript.resolver import describe_unindexed_module
from relay.util.errors import UserError


def index_api(
    index: BundleIndex, bundle: Bundle, files: dict[str, str], on_progress: ProgressCallback
) -> None:
    """Index the declarations in `files`, and set the title and the symbol count of `bundle`."""
    module_ids = {
        path: f"/{bundle.name}/{path}"
        for path in files
        if path.endswith(packages.DECLARATION_EXTENSIONS)
    }

    def resolve_specifier(importer_path: str, specifier: str) -> str:
        if not specifier.startswith("."):
            return specifier
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer_path), specifier))
        return f"/{bundle.name}/{packages.find_declaration_file(path, module_ids) or path}"

    api, parsed_characters = ParsedApi(), 0
    # Parsing is about two thirds of the work.
    progress_total = sum(len(files[path]) for path in module_ids) * 3 // 2
    for path, module_id in module_ids.items():
        on_progress("Indexing", parsed_characters, progress_total)
        try:
            parse_file(api, path, module_id, files[path], partial(resolve_specifier, path))
        except RecursionError:
            raise UserError(
                f"{path} nests its types too deeply to index. Remove it from the bundle."
            ) from None
        parsed_characters += len(files[path])
    for path in sorted(set(api.unparsed_names.values())):
        bundle.warnings.append(f"part of {path} could not be parsed; its names count as unknown")

    modules = _index_modules(index, bundle, files, api, module_ids)
    block_rows = ((block.id, msgpack.encode(block)) for block in api.blocks)
    index.insert_rows("blocks", "id, data", block_rows)
    annotate_symbols(index, modules, api.symbols)
    _index_symbols(index, api.symbols)
    index.insert_rows("mentions", "name, note", _create_mention_notes(api).items())
    bundle.symbol_count = sum(symbol.rank != UNLISTED_RANK for symbol in api.symbols)
    on_progress("Indexing", progress_total, progress_total)


def _index_modules(
    index: BundleIndex,
    bundle: Bundle,
    files: dict[str, str],
    api: ParsedApi,
    module_ids: dict[str, str],
) -> dict[str, str]:
    """Store the module graph, and return the module id of each importable specifier."""
    modules, main_modules = _find_entry_points(bundle, files, module_ids)
    graph = _build_module_graph(api, modules)
    # A script is not a module, even if a package names it as its entry point.
    modules = {
        specifier: module_id
        for specifier, module_id in modules.items()
        if module_id in graph.module_blocks
    }
    # Each `declare module "name"` in a script is a module.
    ambient_modules = [
        block.module_id
        for block in api.blocks
        if block.parent_id
        and not block.is_augmentation
        and "#" not in block.module_id
        and block.module_id != GLOBAL
    ]
    modules |= {module: module for module in ambient_modules if module not in modules}
    main_modules = [module for module in main_modules if module in modules] or list(modules)
    graph.aliases = _collect_aliases(bundle.name, files, api, main_modules, ambient_modules)
    index.insert_module_graph(graph)
    return modules


def _parse_packages(bundle: Bundle, files: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Return each `package.json` that has a name, by its directory."""
    packages_by_directory = {}
    for path in sorted(files, key=len):
        if posixpath.basename(path) == "package.json":
            try:
                package = msgspec.json.decode(files[path], type=dict[str, Any])
            except msgspec.DecodeError as error:
                bundle.warnings.append(f"{path} was skipped: {error}")
            else:
                if package.get("name") and isinstance(package["name"], str):
                    packages_by_directory[posixpath.dirname(path)] = package
    return packages_by_directory


def _find_entry_points(
    bundle: Bundle, files: dict[str, str], module_ids: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Return the module id of each specifier that the packages allow, and their main specifiers."""
    packages_by_directory = _parse_packages(bundle, files)
    if root_package := packages_by_directory.get(""):
        bundle.title = f"{root_package['name']} {root_package.get('version', '')}".strip()
    modules: dict[str, str] = {}
    main_modules = []
    for directory, package in (packages_by_directory or {"": {"name": bundle.name}}).items():
        name = packages.get_module_name(package["name"])
        entry_points = packages.find_entry_points(name, directory, package, module_ids)
        for specifier in sorted(entry_points, key=lambda specifier: specifier.count("/")):
            modules.setdefault(specifier, module_ids[entry_points[specifier]])
        if name in entry_points:
            main_modules.append(name)
    return modules, main_modules


def _build_module_graph(api: ParsedApi, modules: dict[str, str]) -> ModuleGraph:
    graph = ModuleGraph({}, {}, {}, {}, [module for module, _ in api.base_modules.most_common()])
    for block in api.blocks:
        graph.module_blocks.setdefault(block.module_id, []).append(block.id)
        if block.is_augmentation and block.module_id != GLOBAL:
            for name in block.exports:
                if block.module_id not in graph.augmentations.setdefault(name, []):
                    graph.augmentations[name].append(block.module_id)
    for specifier, module_id in modules.items():
        graph.entry_points.setdefault(packages.normalize_specifier(specifier), module_id)
    return graph


def _collect_aliases(
    bundle_name: str,
    files: dict[str, str],
    api: ParsedApi,
    main_modules: list[str],
    ambient_modules: list[str],
) -> dict[str, list[str]]:
    pairs = [(module.rpartition("/")[2], module) for module in main_modules + ambient_modules]
    pairs += [(alias, module) for module in main_modules for alias in (module, bundle_name)]
    pairs += api.aliases.items()
    for path, text in files.items():
        if path.lower().endswith(markdown.MARKDOWN_EXTENSIONS):
            imports = markdown.find_namespace_imports(text)
            pairs += [(alias, module) for alias, module in imports if not module.startswith(".")]
    aliases = defaultdict(list)
    for alias, module in dict.fromkeys(pairs):
        aliases[alias].append(module)
    return aliases


def _index_symbols(index: BundleIndex, symbols: list[Symbol]) -> None:
    symbol_rows = (
        (symbol.id, symbol.name, symbol.rank, not symbol.block_id, msgpack.encode(symbol))
        for symbol in symbols
    )
    index.insert_rows("symbols", "id, name, rank, is_member, data", symbol_rows)
    listed_symbols = [symbol for symbol in symbols if symbol.rank != UNLISTED_RANK]
    full_text_rows = (
        (symbol.id, split_camel_case(symbol.name), split_camel_case(symbol.owner), symbol.doc)
        for symbol in listed_symbols
    )
    index.insert_rows("symbol_words", "rowid, name, owner, doc", full_text_rows)
    symbols_by_name = defaultdict(list)
    for symbol in listed_symbols:
        symbols_by_name[tokenizer.normalize_name(symbol.name)].append((symbol.rank, symbol.id))
    name_index = NameIndex(list(symbols_by_name), [*map(sorted, symbols_by_name.values())])
    index.insert_name_index(name_index)
    postings: dict[str, array[int]] = defaultdict(lambda: array("I"))
    for position, name in enumerate(name_index.names):
        for trigram in tokenizer.extract_trigrams(name):
            postings[trigram].append(position)
    trigram_rows = ((trigram, positions.tobytes()) for trigram, positions in postings.items())
    index.insert_rows("trigrams", "trigram, names", trigram_rows)


def _create_mention_notes(api: ParsedApi) -> dict[str, str]:
    """Map each name that the declarations use to the reason why it may exist undeclared."""
    notes = {
        literal: f"it is a string literal in the type of {owner}"
        for literal, owner in api.string_literals.items()
    }
    for name, module in api.referenced_names.items():
        if module:
            notes[name] = f"it is imported, and {describe_unindexed_module(module)}"
        else:
            notes[name] = "it is a global type that the declarations use"
    for name, path in api.unparsed_names.items():
        notes[name] = f"it occurs in a part of {path} that could not be parsed"
    return notes
