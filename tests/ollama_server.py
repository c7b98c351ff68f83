"""A real Ollama on a free loopback port, serving a small SmolLM2.

    with ollama_server() as server:
        ChatOllama(model=server.model, base_url=server.host, num_ctx=1024)

The program and the model are fetched once into the user's cache folder. Since that and the model are slow,
a test is skipped unless ROTWATCH_REQUIRE_OLLAMA=1.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal
from unittest import SkipTest

from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rotwatch" / "test-ollama"
START_SECONDS = 60

# ChatML, which SmolLM2 was tuned on. Ollama reads the shape of a tool call from the ToolCalls branch.
TEMPLATE = """\
{{- if or .System .Tools }}<|im_start|>system
{{ .System }}
{{- if .Tools }}
Tools that you can call:
{{- range .Tools }}
{{ json .Function }}
{{- end }}
To call one, reply with <tool_call>{"name": NAME, "arguments": ARGUMENTS}</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
<tool_response>{{ .Content }}</tool_response><|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}
{{- if .ToolCalls }}
{{- range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</tool_call>
{{- end }}
{{- end }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
"""


@dataclass(frozen=True)
class OllamaServer:
    host: str  # http://127.0.0.1:PORT
    model: str
    tokenizer: Path  # the model's tokenizer.json


@contextmanager
def ollama_server(size: Literal["135M", "360M"] = "135M") -> Iterator[OllamaServer]:
    if "PYTEST_CURRENT_TEST" in os.environ and os.environ.get("ROTWATCH_REQUIRE_OLLAMA") != "1":
        raise SkipTest("set ROTWATCH_REQUIRE_OLLAMA=1 to test against a real Ollama")
    model = f"smollm2:{size.lower()}"
    # An edited template gets a new folder, so no stale model is served.
    home = CACHE / f"{size}-{sha256(TEMPLATE.encode()).hexdigest()[:8]}"
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as running:
        with FileLock(CACHE / "program.lock"):
            program = _program()
        with FileLock(home / "import.lock"):
            imported = home / "tokenizer.json"
            weights = None if imported.exists() else _download(size)
            environment = running.enter_context(_serving(program, home))
            if weights:
                _import(program, environment, model, weights)
                shutil.copyfile(weights / "tokenizer.json", home / "tokenizer.partial")
                (home / "tokenizer.partial").replace(imported)
        yield OllamaServer(environment["OLLAMA_HOST"], model, imported)


def _unavailable(reason: str) -> Exception:
    return RuntimeError(f"no real Ollama to test against: {reason}")


def _program() -> str:
    if found := shutil.which("ollama"):
        return found
    prefix = CACHE / "program"
    if not (prefix / "installed").exists():
        if not shutil.which("micromamba"):
            raise _unavailable("neither ollama nor micromamba is on PATH")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge", "ollama=*=cpu*"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise _unavailable(f"micromamba could not install it: {result.stderr[-300:]}")
        (prefix / "installed").touch()
    return str(prefix / "bin" / "ollama")


def _download(size: str) -> Path:
    from huggingface_hub import snapshot_download

    name = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    files = ["config.json", "generation_config.json", "model.safetensors", "special_tokens_map.json", "tokenizer*.json"]
    try:
        folder = Path(snapshot_download(name, allow_patterns=files))
    except Exception as error:
        raise _unavailable(f"{name} could not be downloaded: {error}") from error
    if not (folder / "model.safetensors").exists():
        raise _unavailable(f"the weights of {name} could not be downloaded")
    return folder


def _import(program: str, environment: dict[str, str], model: str, weights: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Ollama refuses links that lead out of the folder, and Hugging Face's cache is made of those.
        shutil.copytree(weights, Path(scratch, "weights"))
        modelfile = Path(scratch, "Modelfile")
        modelfile.write_text(f'FROM ./weights\nTEMPLATE """{TEMPLATE}"""\nPARAMETER stop "<|im_end|>"\n')
        command = [program, "create", model, "--quantize", "q8_0", "--file", str(modelfile)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise _unavailable(f"ollama could not import {model}: {result.stderr[-300:]}")


@contextmanager
def _serving(program: str, home: Path) -> Iterator[dict[str, str]]:
    """Yields the environment that reaches the server."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")} | {
        "HOME": str(home),
        "OLLAMA_HOST": f"http://127.0.0.1:{address[1]}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",
    }
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen([program, "serve"], env=environment, stdout=log, stderr=log, process_group=0)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listening(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise _unavailable(f"the server did not start: {log.read()[-300:]!r}")
                time.sleep(0.1)
            yield environment
        finally:
            if server.poll() is None:
                # The group includes the runner that holds the model.
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _listening(address: tuple[str, int]) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(address) == 0
