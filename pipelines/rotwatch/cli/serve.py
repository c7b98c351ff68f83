"""Serve a proxy that records model calls, and a receiver of OpenTelemetry traces."""

import argparse

from rotwatch.cli.arguments import parse_duration
from rotwatch.cli.output import one_line
from rotwatch.cli.run_options import add_run_options, header_of, redactor_of
from rotwatch.cli.stores import refuse_a_file
from rotwatch.errors import RotwatchError

_PORTS = range(65_536)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--upstream", metavar="URL", help="the provider to forward to (default: only receive traces)")
    parser.add_argument("--port", type=int, default=4318, metavar="N", help="0 picks a free one (default: 4318)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--idle", default="10m", metavar="AGE", help="end a run after this silence (default: 10m)")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    idle = parse_duration("--idle", args.idle)
    if args.port not in _PORTS:
        raise RotwatchError(f"--port {args.port} is not a port. Give a number up to {_PORTS[-1]}.")
    refuse_a_file(args.store)

    import asyncio

    from rotwatch.sources.proxy.addresses import checked_address
    from rotwatch.sources.proxy.service import Service

    upstream = None if args.upstream is None else checked_address(args.upstream, "--upstream")
    service = Service(args.store, header_of(args), args.tokenizer, redactor_of(args), idle.total_seconds(), _log)
    try:
        asyncio.run(service.run(args.host, args.port, upstream))
    except OSError as error:
        raise RotwatchError(
            f"cannot listen on {args.host}, port {args.port}: {error.strerror}. Name another with --host or --port."
        ) from None
    return 0


def _log(line: str) -> None:
    print(one_line(line, 800), flush=True)
