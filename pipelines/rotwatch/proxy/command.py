"""`rotwatch record -- COMMAND`: runs a program behind a private proxy, as one run."""

import asyncio
import os
import signal
import subprocess
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from yarl import URL

from rotwatch.proxy.addresses import upstreams_in
from rotwatch.proxy.forwarding import listening
from rotwatch.proxy.sorting import Sorter
from rotwatch.proxy.strands import Strand
from rotwatch.proxy.tap import Tap
from rotwatch.recorder.open_run import OpenRun

_LOOPBACK = "127.0.0.1"
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


async def record_command(command: list[str], run: OpenRun) -> int:
    """The program's exit code, or minus the signal that ended it. Raises OSError if it can't be started."""
    upstreams = upstreams_in(os.environ)
    tap = Tap(Sorter(lambda _: run, only=Strand(run)))
    async with AsyncExitStack() as listeners:
        try:
            environment = _without_outbound_proxy()
            for variable, upstream in upstreams.items():
                # Only the host changes, so the client builds each path as it did.
                port = await listeners.enter_async_context(listening(_LOOPBACK, 0, upstream.origin(), tap))
                environment[variable] = _with_port(upstream, port)
            program = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError:
            run.discard()
            raise
        passed_on = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
        for number in passed_on:
            asyncio.get_running_loop().add_signal_handler(number, _pass_on, number, program)
        code = await asyncio.to_thread(program.wait)
    status = "finished" if code == 0 else "failed" if code > 0 else "unfinished"
    error = f"exit code {code}" if code > 0 else f"stopped by signal {-code}"
    await asyncio.wrap_future(tap.submit(run.end, status, error if code else None))
    return code


def _with_port(upstream: URL, port: int) -> str:
    address = str(upstream.with_scheme("http").with_host(_LOOPBACK).with_port(port))
    return address.removesuffix("/") if upstream.raw_path == "/" else address


def _without_outbound_proxy() -> dict[str, str]:
    """A company's HTTP proxy could not reach this one. Calls still leave through it."""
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
