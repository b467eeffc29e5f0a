"""Diagnose the connection between a client and a tab."""

import argparse
import json
import shutil
import sys
import textwrap
from pathlib import Path

from app.cli.output import apply_colour
from app.doctor.checks import run_checks
from app.doctor.finding import Finding
from app.install.targets import TARGETS
from relay.util.errors import UserError
from relay.util.text import escape_control_characters

_COLOUR_CODES = {"ok": 32, "broken": 31, "unchecked": 2, "note": 33}
_CONTINUATION_INDENT = " " * 23


def add_arguments(parser: argparse.ArgumentParser) -> None:
    client_help = f"check only this client: {', '.join(TARGETS)}"
    parser.add_argument("client", nargs="?", choices=TARGETS, metavar="CLIENT", help=client_help)
    parser.add_argument(
        "--file", type=Path, help="that client's config, if it is not the default one"
    )
    parser.add_argument("--wait", type=float, metavar="SECONDS", help="how long to wait for a tab")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    if args.file and not args.client:
        raise UserError("--file requires a client: `tabrelay doctor CLIENT --file FILE`.")
    findings = []
    port = args.port if args.has_explicit_port else None
    for finding in run_checks(port, args.client, args.file, args.wait):
        findings.append(finding)
        if not args.json:
            _print_finding(finding)
    broken_components = dict.fromkeys(
        finding.component for finding in findings if finding.state == "broken"
    )
    if args.json:
        print(json.dumps([finding.to_json() for finding in findings], indent=2))
    else:
        print(
            f"\nBroken: {', '.join(broken_components)}."
            if broken_components
            else "\nAll checks passed."
        )
    return 1 if broken_components else 0


def _print_finding(finding: Finding) -> None:
    state = apply_colour(f"{finding.state:11}", _COLOUR_CODES[finding.state])
    first_line, *other_lines = _wrap_sentence(finding.detail)
    for step in finding.next_step.splitlines():
        other_lines += _wrap_sentence(step)
    print(
        f"{state}{finding.component:12}{first_line}",
        *(_CONTINUATION_INDENT + line for line in other_lines),
        sep="\n",
        flush=True,
    )


def _wrap_sentence(text: str) -> list[str]:
    """Wrap only sentences, so that a command or a link stays on one line and can be copied."""
    text = escape_control_characters(text)
    if not sys.stdout.isatty() or not text.endswith((".", ":")):
        return [text]
    width = max(40, shutil.get_terminal_size().columns - len(_CONTINUATION_INDENT))
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
