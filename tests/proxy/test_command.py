"""`rotwatch record -- COMMAND` runs a program as if it were run directly."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rotwatch
from proxy.serving import ROTWATCH, bare_environment
from rotwatch import RotwatchError
from rotwatch.sources.proxy.addresses import upstreams_in
from stand_ins import environment, stand_in

COUNTS_SIGNALS = """
import signal, sys, time
seen = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: seen.append(number))
print("terminal" if sys.stdin.isatty() else "pipe", flush=True)
while not seen:
    time.sleep(0.05)
time.sleep(1)
sys.exit(10 * len(seen) + (seen[0] == signal.SIGINT))
"""


def command(store, *program):
    return [ROTWATCH, "record", "--store", str(store), "--window", "32768", "--", *map(str, program)]


def record(store, *program, env=None, **options):
    env = env or environment("http://127.0.0.1:9")
    return subprocess.run(command(store, *program), env=env, capture_output=True, text=True, timeout=120, **options)


def test_a_node_program_is_recorded_and_told_what_was_found(tmp_path):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    with stand_in() as server:
        done = record(tmp_path, "node", Path(__file__).with_name("node_agent.mjs"), env=environment(server.url))
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert "unfinished (Its loop asked for cargo, and did not go on.), 5 model calls" in done.stderr
    assert "error summary_fallback at call 4" in done.stderr


def test_input_output_and_the_exit_code_pass_through_and_a_run_without_calls_says_so(tmp_path):
    done = record(tmp_path, "sh", "-c", 'cat; echo "$1"; exit 7', "sh", "--arm", input="typed\n")
    assert (done.returncode, done.stdout) == (7, "typed\n--arm\n")
    assert "failed (exit code 7), 0 model calls" in done.stderr
    assert "No call came through" in done.stderr


def test_a_program_that_a_signal_ends_is_unfinished(tmp_path):
    assert record(tmp_path, "sh", "-c", "kill -9 $$").returncode == 137
    assert rotwatch.connect(tmp_path).sql("select status from runs").fetchall() == [("unfinished",)]


def test_a_missing_program_leaves_no_run(tmp_path):
    done = record(tmp_path, "no-such-program")
    assert (done.returncode, done.stderr) == (127, "rotwatch: cannot run no-such-program: No such file or directory.\n")
    assert [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"] == []


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 10), (signal.SIGINT, 11)])
def test_a_signal_reaches_the_program_once(number, code, tmp_path):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(
        command(tmp_path, sys.executable, "-c", COUNTS_SIGNALS),
        env=bare_environment(),
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as process:
        assert process.stdout.readline() == b"pipe\n"
        process.send_signal(number)
        assert process.wait(120) == code


def test_the_program_has_the_terminal_and_gets_ctrl_c_once(tmp_path):
    keyboard, terminal = pty.openpty()

    def sit_down():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.login_tty(terminal)

    program = command(tmp_path, sys.executable, "-c", COUNTS_SIGNALS)
    with subprocess.Popen(program, env=bare_environment(), preexec_fn=sit_down) as process:
        assert os.read(keyboard, 100).startswith(b"terminal")
        os.write(keyboard, b"\x03")
        assert process.wait(120) == 11
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    ("given", "variable", "address"),
    [
        ({}, "OPENAI_BASE_URL", "https://api.openai.com/v1"),
        ({"ANTHROPIC_BASE_URL": " "}, "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        # Setting it would send to OpenAI what was meant for another server.
        ({"OPENAI_API_BASE": "http://127.0.0.1:8000/v1"}, "OPENAI_BASE_URL", "None"),
        ({"OLLAMA_HOST": "localhost"}, "OLLAMA_HOST", "http://localhost:11434"),
        ({"OLLAMA_HOST": ":8080"}, "OLLAMA_HOST", "http://127.0.0.1:8080"),
        ({"OLLAMA_HOST": "[::1]/llm"}, "OLLAMA_HOST", "http://[::1]:11434/llm"),
    ],
)
def test_calls_go_where_the_variables_pointed_or_else_to_the_default(given, variable, address):
    assert str(upstreams_in(given).get(variable)) == address


def test_a_variable_that_is_no_address_is_named_without_its_value():
    with pytest.raises(RotwatchError, match=r"^OPENAI_BASE_URL is not an http") as refusal:
        upstreams_in({"OPENAI_BASE_URL": "me:secret@gateway"})
    assert "secret" not in str(refusal.value)
