"""Print the hub, its clients and its sources. Exits 1 if no hub is running."""

import argparse
from collections.abc import Sequence

from app.cli.output import print_json, print_line, print_table
from relay.hub_client.control_client import ControlClient, HubNotRunningError
from relay.protocol import jsonrpc
from relay.protocol.hub.commands import GetStatus
from relay.protocol.hub.records import UNBLOCK_INSTRUCTION, ClientRecord, SourceRecord, Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    try:
        with ControlClient.open(args.port) as hub:
            status = hub.send_command(GetStatus())
    except HubNotRunningError:
        if args.json:
            print_json({"running": False, "port": args.port})
        raise
    if args.json:
        fields = jsonrpc.decode_raw(status)
        del fields["type"]
        print_json({"running": True, **fields})
    else:
        _print_status(status, f" -p {args.port}" if args.has_explicit_port else "")
    return 0


def _print_status(status: Status, port_option: str) -> None:
    print_line(f"Hub        tabrelay {status.version}, port {status.port}, process {status.pid}")
    print_line(f"Read-only  {'on' if status.read_only else 'off'}")
    print_line(f"Ask mode   {'on' if status.ask_mode else 'off'}")
    print_line(f"Tools      {status.tools} (catalog {status.catalog_hash})")
    if status.held_count:
        print_line(f"Held       {status.held_count}; `tabrelay held{port_option}` lists them")
    rejection_rows = [
        (
            rejection.origin,
            rejection.reason,
            f"tabrelay allow {rejection.origin}{port_option}" if rejection.allowable else "",
        )
        for rejection in status.rejected_origins
    ]
    # Several sources may report one error, as both sides of a name collision do.
    titles_by_error: dict[str, list[str]] = {}
    for source in status.sources:
        for error in dict.fromkeys(source.errors):
            titles_by_error.setdefault(error, []).append(source.title)
    sections: dict[str, Sequence[Sequence[str]]] = {
        "Clients": [_format_client_row(client) for client in status.clients] or [("none",)],
        "Sources": [_format_source_row(source) for source in status.sources] or [("none",)],
        "Pairing requests": rejection_rows,
        "Errors": [
            *((error,) for error in status.errors),
            *((warning.message,) for warning in status.rule_warnings),
            *(
                (f"{client.describe_block()} {UNBLOCK_INSTRUCTION}",)
                for client in status.clients
                if client.blocked
            ),
            *((f"{', '.join(titles)}: {error}",) for error, titles in titles_by_error.items()),
        ],
    }
    for title, rows in sections.items():
        if rows:
            print_line(f"\n{title}")
            print_table(rows, "  ", truncate=False)
    if status.next_step not in status.errors:
        print_line(f"\nNext: {status.next_step}")


def _format_client_row(client: ClientRecord) -> tuple[str, ...]:
    notes = [f"room {client.room}" if client.room else "", "read-only" * client.read_only]
    notes.append("blocked" * bool(client.blocked))
    return client.name, client.kind, client.protocol, ", ".join(filter(None, notes))


def _format_source_row(source: SourceRecord) -> tuple[str, ...]:
    notes = [
        f"{source.tools} tools",
        f"{source.ping_ms:g} ms" if source.ping_ms is not None and source.state == "ready" else "",
        f"room {source.room}" if source.room else "",
        f"claims to be {source.claimed_origin}" if source.claimed_origin else "",
        "" if source.consent else "control off",
        *(f"{group} off" for group, is_enabled in source.groups.items() if not is_enabled),
        source.detail,
    ]
    app = source.app if source.app != source.title else ""
    return source.id, source.state, source.title, app, ", ".join(filter(None, notes))
