"""Watch an agent redesign a street in your browser, with temporary state."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-browser", action="store_true", help="use a simulated tab instead of a browser"
    )


def run(args: argparse.Namespace) -> int:
    from app.demo.main import run_demo

    run_demo(args.port if args.has_explicit_port else 0, use_browser=not args.no_browser)
    return 0
