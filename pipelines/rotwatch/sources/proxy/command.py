"""`rotwatch record -- COMMAND`: runs a program behind a private proxy, as one run."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

from yarl import URL

from rotwatch.sources.proxy.addresses import ANTHROPIC, upstreams_in
from rotwatch.sources.proxy.forwarding import listening
from rotwatch.sources.proxy.open_runs import OpenRuns
from rotwatch.sources.proxy.tap import Tap
from rotwatch.sources.recorder.open_run import OpenRun

_LOOPBACK = "127.0.0.1"
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


async def record_command(command: list[str], run: OpenRun) -> int:
    """Runs a program, and returns its exit code or minus its fatal signal. Raises OSError if it can't start."""
    upstreams = upstreams_in(os.environ, command)
    run.open()
    tap = Tap(OpenRuns(lambda _: run, is_one_run=True))
    async with AsyncExitStack() as listeners:
        try:
            environment = _without_outbound_proxy()
            for variable, upstream in upstreams.items():
                # Only the host changes, so the client builds each path as it did.
                port = await listeners.enter_async_context(listening(_LOOPBACK, 0, upstream.origin(), tap))
                environment[variable] = _with_port(upstream, port)
            if upstreams.get("ANTHROPIC_BASE_URL") == ANTHROPIC:
                # Claude Code turns this off for any other address than Anthropic's own.
                environment.setdefault("ENABLE_TOOL_SEARCH", "true")
            program = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError:
            run.discard()
            raise
        passed_on = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
        for number in passed_on:
            asyncio.get_running_loop().add_signal_handler(number, _pass_on, number, program)
        with _stopped_with_this_process(program):
            code = await asyncio.to_thread(program.wait)
    status = "finished" if code == 0 else "failed" if code > 0 else "unfinished"
    error = f"exit code {code}" if code > 0 else f"stopped by signal {-code}"
    await asyncio.wrap_future(tap.submit(run.end, status, error if code else None))
    return code


@contextmanager
def _stopped_with_this_process(program: subprocess.Popen[bytes]) -> Iterator[None]:
    """Has a shell stop the program if this process is killed and its pipe closes, leaving the program no proxy."""
    watch = ["/bin/sh", "-c", 'read -r _ || kill "$0"', str(program.pid)]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        yield
        watcher.communicate(b"\n")


def _with_port(upstream: URL, port: int) -> str:
    address = str(upstream.with_scheme("http").with_host(_LOOPBACK).with_port(port))
    return address.removesuffix("/") if upstream.raw_path == "/" else address


def _without_outbound_proxy() -> dict[str, str]:
    """Returns variables that bypass a company's HTTP proxy, which can't reach this one. Calls still leave by it."""
    environment = dict(os.environ)
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
    if exempt != "*":
        environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},{_LOOPBACK}" if exempt else _LOOPBACK)
    return environment


def _pass_on(number: int, program: subprocess.Popen[bytes]) -> None:
    # The terminal sends these to the program too, and many take a second one to mean "quit at once".
    if number not in _FROM_THE_KEYBOARD or not _has_the_terminal():
        program.send_signal(number)


def _has_the_terminal() -> bool:
    with suppress(OSError), Path(os.ctermid()).open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
