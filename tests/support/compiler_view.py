"""Compares the reference library's verdicts with the TypeScript compiler's view of a package."""

import json
import random
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.support import requirements

SCRIPT_PATH = Path(__file__).with_suffix(".mjs")
# These members exist, but the compiler omits them from every list.
IMPLICIT_MEMBERS = {"constructor", "prototype", "default", "toString", "toLocaleString", "valueOf"}


def load_compiler_view(entry_path):
    requirements.require_node_modules()
    command = [requirements.require_node(), SCRIPT_PATH, entry_path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def generate_queries(view, module, *, max_nested_members=None):
    """Yield (is_declared, expression) for the declared members, and for some undeclared ones.

    `max_nested_members` limits the declared members that are sampled from each nested owner.
    """
    generator = random.Random(7)
    all_names = sorted(
        {name for owner in view.values() for name in owner["members"]} - IMPLICIT_MEMBERS
    )
    for path, owner in view.items():
        prefix, members = f"{module}.{path}".rstrip("."), owner["members"]
        is_nested = "." in path and max_nested_members
        for name in (
            generator.sample(members, min(max_nested_members, len(members)))
            if is_nested
            else members
        ):
            yield True, f"{prefix}.{name}"
            if "." not in path and "(" not in path and "default" not in (path, name):
                yield True, f"{path}.{name}".lstrip(".")
        if not owner["isOpen"]:
            # A declared name under the wrong owner is the hardest case to reject.
            sample_member = generator.choice(members)
            unrelated_names = generator.sample(
                all_names, min(len(all_names), 1 if is_nested else 4 if path else 500)
            )
            for name in sorted(
                {*unrelated_names, f"{sample_member}Async", sample_member.swapcase()} - {*members}
            ):
                yield False, f"{prefix}.{name}"


def classify_queries(library, queries):
    """Group `queries` by (is_declared, the library's `exists` value)."""
    verdicts = defaultdict(list)
    for is_declared, query in queries:
        verdicts[is_declared, library.search_api(query, 1).exists].append(query)
    return verdicts
