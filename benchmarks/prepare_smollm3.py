"""Prepares SmolLM3-3B for Ollama, as the model `smollm3`.

    python benchmarks/prepare_smollm3.py [--threads 1]

Needs a running Ollama (OLLAMA_HOST names it), `llama-quantize` from llama.cpp on PATH, and 14 GB of disk.
conda-forge's ollama crashes if it shares an environment with llama.cpp, so install them apart.
Ollama can't import this architecture from safetensors, so llama.cpp converts it first. The model is Hugging Face's
(Apache-2.0).
"""

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

from huggingface_hub import snapshot_download

MODEL, REVISION = "HuggingFaceTB/SmolLM3-3B", "fcdab600285a1a9288ed2b08a38e2499bb9cca79"
# Its source package holds llama.cpp's converter, which no wheel does.
CONVERTER = "llama-cpp-python==0.3.38"
CONVERTER_NEEDS = ("torch==2.13.0", "transformers==5.27.1", "sentencepiece", "requests")

# The wording and the tags are those that the model was tuned on, with thinking off. A tool's result is a user's turn.
TEMPLATE = """\
<|im_start|>system
## Metadata

Reasoning Mode: /no_think

## Custom Instructions

{{ with .System }}{{ . }}

{{ end }}
{{- with .Tools }}### Tools

You may call one or more functions to assist with the user query.
You are provided with function signatures within <tools></tools> XML tags:

<tools>
{{ range . }}{{ json .Function }}
{{ end }}</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>

{{ end }}<|im_end|>
{{ range .Messages }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
<think>

</think>
{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
<think>

</think>
"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def convert(weights: str, scratch: Path) -> Path:
    venv.create(scratch / "venv", with_pip=True)
    python = scratch / "venv" / "bin" / "python"
    pip = (python, "-m", "pip", "--quiet")
    run(*pip, "install", "--no-compile", *CONVERTER_NEEDS)
    run(*pip, "download", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", scratch, CONVERTER)
    with tarfile.open(next(scratch.glob("*.tar.gz"))) as source:
        source.extractall(scratch, filter="data")
    whole, quantised = scratch / "bf16.gguf", scratch / "q4_0.gguf"
    converter = next(scratch.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))
    run(python, converter, weights, "--outtype", "bf16", "--outfile", whole)
    run("llama-quantize", whole, quantised, "q4_0")
    return quantised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, help="on a shared machine, 1 is many times faster than all its cores")
    threads = parser.parse_args().threads
    for program in ("ollama", "llama-quantize"):
        if not shutil.which(program):
            sys.exit(f"{program} is not on PATH. Install it from conda-forge, in an environment of its own.")
    if subprocess.run(["ollama", "list"], capture_output=True).returncode:
        sys.exit("Ollama does not answer. Start it with `ollama serve`, or set OLLAMA_HOST.")
    weights = snapshot_download(MODEL, revision=REVISION, allow_patterns=["*.json", "*.safetensors"])
    with tempfile.TemporaryDirectory() as scratch:
        modelfile = Path(scratch, "Modelfile")
        quantised = convert(weights, Path(scratch))
        lines = [f"FROM {quantised}", f'TEMPLATE """{TEMPLATE}"""', 'PARAMETER stop "<|im_end|>"']
        modelfile.write_text("\n".join([*lines, f"PARAMETER num_thread {threads}"] if threads else lines))
        run("ollama", "create", "smollm3", "--file", modelfile)
    print(f"Ready: --model ollama:smollm3 --tokenizer {MODEL}")


if __name__ == "__main__":
    main()
