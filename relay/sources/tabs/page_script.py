"""Builds the page script, a single file without dependencies, from the modules in page/.

The modules are concatenated into one scope without their `import` and `export` keywords, so
top-level names must be unique. The bookmarklet joins all lines into one, so each comment must be
on its own line and no string may span lines.
"""

import re
from pathlib import Path
from urllib.parse import quote

from relay import DEFAULT_PORT, VERSION

MODULE_DIRECTORY = Path(__file__).with_name("page")
# In execution order: a module's top-level code can use only the constants of earlier modules.
MODULE_NAMES = (
    "errors",
    "options",
    "session",
    "registry",
    "webmcp",
    "results",
    "handlers",
    "requests",
    "links",
    "connection",
    "diagnostics",
    "status",
    "badge",
    "main",
)
_PREAMBLE = f"""\
// tabrelay {VERSION} page script: publishes this page's tools to an MCP client.
// Load it before your own code, which then calls:
//   tabrelay.registerTool({{name, description, inputSchema, annotations, execute}});
(() => {{
"use strict";
// Does nothing during server-side rendering, or if the script is already loaded.
if (typeof document === "undefined" || window.tabrelay?.registerTool) return;
"""


def build_page_script(port: int = DEFAULT_PORT) -> str:
    """Return the script. It connects to the hub on `port` unless a link or option names another."""
    modules = "\n".join(
        (MODULE_DIRECTORY / f"{name}.js").read_text("utf-8") for name in MODULE_NAMES
    )
    body = re.sub(r"^import [^;]*;\n|^export ", "", modules, flags=re.MULTILINE)
    body = body.replace(f"127.0.0.1:{DEFAULT_PORT}", f"127.0.0.1:{port}")
    return f"{_PREAMBLE}\n{body}}})();\n"


def build_bookmarklet(port: int) -> str:
    """Return a `javascript:` URL that connects the current page to the hub on `port`.

    The URL embeds the script, because the page's Content-Security-Policy may forbid loading it.
    """
    lines = (line.strip() for line in build_page_script().splitlines())
    script = " ".join(line for line in lines if line and not line.startswith("//"))
    startup = f'tabrelay.connect("ws://127.0.0.1:{port}"); tabrelay.configure({{badge: true}});'
    return "javascript:" + quote(f"{script} {startup} void 0", safe="!$&'()*+,/:;=?@[]{}|")
