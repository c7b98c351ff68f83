"""Run any program with its model calls recorded, as one run. Exits as the program does."""

import argparse
from contextlib import suppress

from rotwatch.cli.output import one_line, say
from rotwatch.cli.run_options import add_run_options, header_of, redactor_of
from rotwatch.cli.stores import refuse_a_file
from rotwatch.errors import RotwatchError

# As a shell gives them.
_NOT_FOUND, _NOT_RUNNABLE, _BY_A_SIGNAL = 127, 126, 128
_NO_CALL = (
    "No call came through. The program has to take its provider's address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL "
    "or OLLAMA_HOST. If it sets the address itself, point that at `rotwatch serve`."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the program and its arguments")


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise RotwatchError("name the program to run, as in: rotwatch record -- python agent.py")
    refuse_a_file(args.store)

    import asyncio

    from rotwatch.sources.proxy.command import record_command
    from rotwatch.sources.recorder.open_run import OpenRun

    recorded = OpenRun(args.store, header_of(args), args.tokenizer, redactor_of(args)())
    try:
        code = asyncio.run(record_command(command, recorded))
    except OSError as error:
        say(f"rotwatch: cannot run {command[0]}: {error.strerror}.")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
    # Nothing that goes wrong from here on may hide how the program ended.
    with suppress(KeyboardInterrupt, OSError):
        try:
            _say_what_was_found(args.store, recorded.batch, recorded.id)
        except Exception as error:
            say(f"rotwatch: run {recorded.id} could not be judged: {one_line(error)}")
    return code if code >= 0 else _BY_A_SIGNAL - code


def _say_what_was_found(store: str, batch: str, run_id: str) -> None:
    from rotwatch.sources.proxy.outcomes import lines_of, outcomes_of

    for outcome in outcomes_of(store, {batch: [run_id]}):
        for line in lines_of(outcome):
            say(f"rotwatch: {one_line(line, 800)}")
        if not outcome["calls"] and not outcome["incomplete"]:
            say(f"rotwatch: {_NO_CALL}")
