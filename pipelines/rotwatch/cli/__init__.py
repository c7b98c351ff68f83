"""The `rotwatch` command. Each subcommand is a module that imports its libraries only when it runs."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module, metadata

from rotwatch.cli.output import say
from rotwatch.errors import RotwatchError
from rotwatch.wording import DEFAULT_STORE

COMMANDS = {
    "demo": "demo",
    "run": "run",
    "record": "record",
    "serve": "serve",
    "check": "check",
    "review": "review",
    "report": "report",
    "compare": "compare",
    "replay": "replay",
    "sql": "sql",
    "show": "show",
    "import": "import_",
    "export": "export",
    "preflight": "preflight",
    "pack": "pack",
    "remove": "remove",
}
_PROXIES = ("record", "serve")
_RUN_NO_USERS_CODE = ("check", "demo", "report")
_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rotwatch", description="Find the context that agents lose silently.")
    parser.add_argument("--version", action="version", version=f"rotwatch {metadata.version('rotwatch')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module_name in COMMANDS.items():
        module = import_module(f"rotwatch.cli.{module_name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        store = getattr(module, "DEFAULT_STORE", DEFAULT_STORE)
        command.add_argument(
            "--store", default=store, metavar="DIR", help=f"a folder, or s3://bucket/prefix (default: {store})"
        )
        command.set_defaults(subcommand=name, handler=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if argv is None and args.subcommand not in _PROXIES:
        # Libraries and readers make millions of objects that last, and each search for garbage visits them again.
        gc.set_threshold(100_000)
    if argv is None and args.subcommand in _RUN_NO_USERS_CODE:
        # Spares the search for garbage at exit, among all that the libraries made.
        atexit.register(gc.freeze)
    try:
        status: int = args.handler(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again at exit, which would fail the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except RotwatchError as error:
        say(f"rotwatch: {error}")
        return _BAD_INPUT
    except OSError as error:
        say(f"rotwatch: cannot use {error.filename}: {error.strerror}." if error.filename else f"rotwatch: {error}")
        return _BAD_INPUT
    except KeyboardInterrupt:
        say("rotwatch: interrupted")
        return _INTERRUPTED
    return status
