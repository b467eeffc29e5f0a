"""`tabrelay reference`: manage and search the bundles of the reference library."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from app.cli.arguments import add_common_options
from app.cli.output import print_json
from relay.util.errors import UserError
from relay.util.text import escape_control_characters

if TYPE_CHECKING:
    from relay.protocol.hub.records import SourceRecord
    from relay.reference.bundles.progress import ProgressCallback
    from relay.reference.bundles.store import Bundle

EMPTY_LIBRARY_MESSAGE = (
    "The library is empty. Add a bundle: tabrelay reference add NAME PATH_OR_URL"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(metavar="ACTION")
    parser.set_defaults(action=_show_status, json=False)

    def add_action(
        name: str, action: Callable[..., int], description: str
    ) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=description, description=description)
        subparser.set_defaults(action=action)
        add_common_options(subparser)
        return subparser

    add_parser = add_action("add", _add_bundle, "index a directory, an npm tarball or a zip")
    add_parser.add_argument("name", metavar="NAME")
    add_parser.add_argument(
        "location",
        nargs="?",
        metavar="PATH_OR_URL",
        help="if omitted, download the bundle that a tab or a server offers under NAME",
    )
    add_parser.add_argument(
        "--token-env", metavar="VARIABLE", help="send this variable's value as a bearer token"
    )
    refresh_parser = add_action(
        "refresh", _refresh_bundles, "index bundles again from their original locations"
    )
    search_parser = add_action(
        "search", _search_library, "search the API and the docs, as an agent would"
    )
    search_parser.add_argument("query", nargs="+", metavar="QUERY")
    scope_group = search_parser.add_mutually_exclusive_group()
    scope_group.add_argument("--api", action="store_true", help="search only the API")
    scope_group.add_argument("--docs", action="store_true", help="search only the docs")
    search_parser.add_argument(
        "-n", "--limit", type=parse_positive_int, default=5, help="results of each kind"
    )
    status_parser = add_action("status", _show_status, "list the bundles and the offers")
    clear_parser = add_action("clear", _clear_bundles, "delete the indexes of bundles")
    for subparser in (refresh_parser, clear_parser):
        subparser.add_argument("names", nargs="*", metavar="NAME", help="default: every bundle")
    for subparser in (search_parser, status_parser):
        subparser.add_argument("--json", action="store_true", help="print JSON")


def parse_positive_int(text: str) -> int:
    with suppress(ValueError):
        if (value := int(text)) > 0:
            return value
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")


def run(args: argparse.Namespace) -> int:
    return int(args.action(args))


def _add_bundle(args: argparse.Namespace) -> int:
    from relay.reference.bundles import offers, operations
    from relay.reference.library import Library

    with _show_progress() as on_progress:
        if args.location:
            bundle = operations.add_bundle(
                args.name, args.location, token_variable=args.token_env, on_progress=on_progress
            )
        else:
            bundle = offers.fetch_offer(
                _find_offering_source(args), on_progress, token_variable=args.token_env
            )
    _reload_hub(args.port)
    _print_summary("Added", bundle)
    with Library() as library:
        if missing_packages := library.list_missing_packages():
            _print_lines(
                f"Some classes extend those of {', '.join(missing_packages)}. "
                "Add their declarations too, to make more search results conclusive."
            )
    return 0


def _find_offering_source(args: argparse.Namespace) -> "SourceRecord":
    sources = {
        source.app: source for name, _, source in _list_offers(args.port) if name == args.name
    }
    if len(sources) != 1:
        subject = f"{' and '.join(sources)} each offer" if sources else "No tab or server offers"
        raise UserError(
            f"{subject} a bundle named {args.name}. Specify PATH_OR_URL after the name."
        )
    return sources.popitem()[1]


def _refresh_bundles(args: argparse.Namespace) -> int:
    from relay.reference.bundles import operations

    def refresh_bundle(name: str) -> None:
        with _show_progress() as on_progress:
            bundle = operations.refresh_bundle(name, on_progress)
        _print_summary("Refreshed", bundle)

    return _apply_to_bundles(args, refresh_bundle, "refreshed")


def _clear_bundles(args: argparse.Namespace) -> int:
    from relay.reference.bundles import operations

    def clear_bundle(name: str) -> None:
        operations.remove_bundle(name)
        _print_lines(f"Cleared {name}.")

    return _apply_to_bundles(args, clear_bundle, "cleared")


def _apply_to_bundles(
    args: argparse.Namespace, operation: Callable[[str], None], past_participle: str
) -> int:
    """Apply `operation` to each named bundle, even after a failure, and return the exit code."""
    from relay.reference.bundles import store

    names, has_failed = args.names or store.list_bundle_names(), False
    for name in names:
        try:
            operation(name)
        except UserError as error:
            _print_error(f"{name} was not {past_participle}. {error}")
            has_failed = True
    if not names:
        _print_error(EMPTY_LIBRARY_MESSAGE)
    _reload_hub(args.port)
    return int(has_failed)


def _search_library(args: argparse.Namespace) -> int:
    from relay.reference import render
    from relay.reference.library import Library

    query = " ".join(args.query).encode(errors="replace").decode()
    with Library() as library:
        if not library.bundles:
            raise UserError(" ".join(library.errors) or EMPTY_LIBRARY_MESSAGE)
        for error in library.errors:
            _print_error(error)
        api_result = None if args.docs else library.search_api(query, args.limit)
        docs_result = None if args.api else library.search_docs(query, args.limit)
    if args.json:
        print_json({"api": api_result, "docs": docs_result})
    else:
        sections = [render.render_api_result(api_result)] if api_result else []
        if docs_result and (docs_result.passages or not api_result):
            sections.append(render.render_passages(docs_result))
        print(escape_control_characters("\n\nIn the docs:\n\n".join(sections), is_multiline=True))
    return 0


def _show_status(args: argparse.Namespace) -> int:
    from msgspec.structs import replace

    from relay.reference.library import Library
    from relay.util.secrets import mask_secrets

    with Library() as library:
        bundles = [
            replace(bundle, location=mask_secrets(bundle.location)) for bundle in library.bundles
        ]
    offers = [
        {"name": name, "url": url, "from": source.app}
        for name, url, source in _list_offers(args.port)
    ]
    if args.json:
        print_json({"bundles": bundles, "offers": offers, "problems": library.errors})
        return 0
    for bundle in bundles:
        timestamp = time.strftime("%Y-%m-%d %H:%M", time.localtime(bundle.indexed_at))
        verification = "verified against its manifest" if bundle.is_verified else "no manifest"
        _print_lines(
            bundle.format_summary(),
            f"  {bundle.location}",
            f"  indexed {timestamp}, {verification}",
        )
        _print_lines(*(f"  Note: {warning}." for warning in bundle.warnings))
    _print_lines(*library.errors)
    for offer in offers:
        command = f"tabrelay reference add {offer['name']}"
        _print_lines(f"{offer['from']} offers {offer['url']}. To download it: {command}")
    if not (bundles or library.errors):
        _print_lines(EMPTY_LIBRARY_MESSAGE)
    return 0


def _list_offers(port: int) -> "list[tuple[str, str, SourceRecord]]":
    from relay.hub_client.control_client import ControlClient, HubNotRunningError
    from relay.protocol.hub.commands import GetStatus
    from relay.reference.bundles.store import BUNDLE_NAME_PATTERN

    try:
        with ControlClient.open(port, start=False) as hub:
            sources = hub.send_command(GetStatus()).sources
    except HubNotRunningError:
        return []
    # The name is validated because it is printed in a command that the user may paste.
    return [
        (offer["name"], offer.get("url", ""), source)
        for source in sources
        if (offer := source.reference) and BUNDLE_NAME_PATTERN.fullmatch(offer.get("name", ""))
    ]


def _reload_hub(port: int) -> None:
    from relay.hub_client.control_client import send_if_running
    from relay.protocol.hub.commands import ReloadConfiguration

    send_if_running(port, ReloadConfiguration())


@contextmanager
def _show_progress() -> "Iterator[ProgressCallback]":
    if not sys.stderr.isatty():
        from relay.reference.bundles.progress import ignore_progress

        yield ignore_progress
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Waiting", total=None)
        yield lambda stage, completed, total: bar.update(
            task, description=stage, completed=completed, total=total or 2 * completed + 1
        )


def _print_summary(verb: str, bundle: "Bundle") -> None:
    verification = ", verified against its manifest" if bundle.is_verified else ""
    _print_lines(f"{verb} {bundle.format_summary()}{verification}.")
    _print_lines(*(f"Note: {warning}." for warning in bundle.warnings))


def _print_error(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr)


def _print_lines(*lines: str) -> None:
    for line in lines:
        print(escape_control_characters(line))
