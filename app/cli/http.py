"""Serve MCP over Streamable HTTP at /mcp until stopped. Clients need a bearer token: the value of
TABRELAY_TOKEN, else a generated one that is printed, or any from `tabrelay token create`.
"""

import argparse
import asyncio
import os
import re
import signal
import sys
import threading
from contextlib import suppress

from app.cli.arguments import add_room_option
from app.cli.output import print_line
from relay.core.pairing.authorization import CODE_LIFETIME_SECONDS
from relay.protocol.hub.commands import CreateLink
from relay.proxies.http.access import is_loopback
from relay.proxies.http.gateway import Gateway, run_gateway
from relay.proxies.http.options import LOOPBACK_HOST, GatewayOptions, format_authority
from relay.storage.tokens import generate_secret
from relay.util import system
from relay.util.errors import UserError
from relay.util.origins import parse_origin
from relay.util.text import escape_control_characters

MIN_RECOMMENDED_TOKEN_LENGTH = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        type=_parse_address,
        default=(LOOPBACK_HOST, None),
        metavar="HOST:PORT",
        help=f"the HTTP address (default: {LOOPBACK_HOST} and --port + 1; 0 is any free port)",
    )
    parser.add_argument("--read-only", action="store_true", help="list and run only reads")
    add_room_option(parser)
    group = parser.add_argument_group("other machines")
    group.add_argument(
        "--allow-network",
        action="store_true",
        help="allow an address other than loopback, and accept tabs there that have a pairing code",
    )
    group.add_argument(
        "--public-host",
        type=_parse_host,
        metavar="NAME",
        help="the name or address by which other machines reach this machine",
    )
    group.add_argument("--tls-cert", metavar="FILE", help="serve https and wss with this PEM file")
    group.add_argument(
        "--tls-key", metavar="FILE", help="the private key, if it is in a separate file"
    )
    group.add_argument(
        "--pair", metavar="URL", help="print a link and QR code that pair this page remotely"
    )
    group.add_argument(
        "--tab-port",
        type=lambda text: _parse_address(text)[1],
        metavar="PORT",
        help="the port for remote tabs (default: the HTTP port + 1)",
    )


def run(args: argparse.Namespace) -> int:
    if args.tls_key and not args.tls_cert:
        raise UserError("--tls-key needs --tls-cert.")
    if (args.pair or args.tab_port is not None) and not args.allow_network:
        raise UserError("A tab on another machine can pair only with --allow-network.")
    if args.pair:
        parse_origin(args.pair)
    options = GatewayOptions(
        hub_port=args.port,
        host=args.listen[0],
        port=args.listen[1],
        room=args.room,
        read_only=args.read_only,
        allow_network=args.allow_network,
        public_host=args.public_host,
        tab_port=args.tab_port,
        certificate=args.tls_cert,
        key=args.tls_key,
    )
    with asyncio.Runner(loop_factory=system.new_event_loop) as runner:
        runner.run(_serve_until_signal(options, _pop_environment_token(), args.pair))
    return 0


def _parse_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(?:\[([\w:.]+)\]|([\w.-]+)):)?(\d{1,5})", text, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise argparse.ArgumentTypeError(
            f"{escape_control_characters(text)} is not PORT, HOST:PORT or [IPV6]:PORT"
        )
    return match[1] or match[2] or LOOPBACK_HOST, int(match[3])


def _parse_host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", text, re.ASCII):
        reason = "is not a hostname or an IP address. Omit the scheme and the port"
        raise argparse.ArgumentTypeError(f"{escape_control_characters(text)} {reason}")
    return text


def _pop_environment_token() -> str:
    # Removed, or a hub that this process starts would pass it on to the servers that it runs.
    secret = os.environ.pop("TABRELAY_TOKEN", "").strip()
    if not all("!" <= character <= "~" for character in secret):
        raise UserError("TABRELAY_TOKEN cannot be sent in a header. Use ASCII with no spaces.")
    if 0 < len(secret) < MIN_RECOMMENDED_TOKEN_LENGTH:
        _print_warning(
            "TABRELAY_TOKEN is too short to be secure."
            f" Use {MIN_RECOMMENDED_TOKEN_LENGTH} random characters or more."
        )
    return secret


async def _serve_until_signal(
    options: GatewayOptions, environment_token: str, page_url: str | None
) -> None:
    secret, stop_event = environment_token or generate_secret(), asyncio.Event()
    system.add_termination_handler(asyncio.get_running_loop(), stop_event.set)
    async with run_gateway(options, secret, _print_warning) as gateway:
        print_line(f"Serving MCP at {gateway.url}")
        print_line("Token: the one in TABRELAY_TOKEN" if environment_token else f"Token: {secret}")
        if options.allow_network:
            _print_network_instructions(options, gateway)
            if page_url:
                await _print_pairing_link(gateway, page_url, options.room)
            _start_url_reader(gateway, page_url, options.room)
        print("Ctrl+C stops it.", flush=True)
        await stop_event.wait()


def _print_network_instructions(options: GatewayOptions, gateway: Gateway) -> None:
    if is_loopback(options.host):
        _print_warning(
            f"Only this machine reaches {options.host}. --listen 0.0.0.0:PORT serves others."
        )
    elif not options.certificate:
        _print_warning("Without --tls-cert, the token and the calls cross the network unencrypted.")
    authority = format_authority(options.advertised_host, gateway.keepalive.tab_port)
    scheme = "wss" if options.certificate else "ws"
    print_line(f"Tabs with a pairing code connect to {scheme}://{authority}")
    print_line(f'Their page script needs data-allow-hosts="{options.advertised_host}".')
    print_line(
        "Enter a page's URL here for a link with a code. An empty line repeats the last URL."
    )


def _start_url_reader(gateway: Gateway, page_url: str | None, room: str) -> None:
    loop = asyncio.get_running_loop()

    def read_page_urls(page_url: str | None) -> None:
        with suppress(OSError, RuntimeError), open(0, "rb", 0, closefd=False) as lines:
            for line in lines:
                page_url = line.decode(errors="replace").strip() or page_url
                asyncio.run_coroutine_threadsafe(_print_pairing_link(gateway, page_url, room), loop)

    if sys.platform != "win32":
        # Reading the terminal from the background then fails, instead of stopping the gateway.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    threading.Thread(target=read_page_urls, args=[page_url], daemon=True).start()


async def _print_pairing_link(gateway: Gateway, page_url: str | None, room: str) -> None:
    import segno

    try:
        link = await gateway.keepalive.send_command(CreateLink(page_url, room))
    except UserError as error:
        _print_warning(str(error))
        return
    if sys.stdout.isatty():
        with suppress(segno.DataOverflowError):
            qr_code = segno.make_qr(link, error="L")
            # Explicit colours, because a QR scanner needs dark on light in any terminal theme.
            print("\x1b[97;40m", end="")
            qr_code.terminal(compact=True, border=2)
            print("\x1b[0m\x1b[K", end="")
    minutes = CODE_LIFETIME_SECONDS / 60
    print_line(f"Open this link on the other device within {minutes:.0f} minutes. It works once.")
    print(escape_control_characters(link), flush=True)


def _print_warning(text: str) -> None:
    print(f"tabrelay: {escape_control_characters(text)}", file=sys.stderr, flush=True)
