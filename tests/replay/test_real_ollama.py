import ollama
import pytest

from ollama_server import ollama_server
from rotwatch.lab.replay.summarizer import Summarizer


def test_ollama_keeps_the_limit_and_refuses_what_it_would_cut(monkeypatch):
    with ollama_server() as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        ollama.Client(server.host).create("smollm2-solo", from_=server.model, parameters={"num_thread": 1})
        summarizer = Summarizer("ollama:smollm2-solo", window=256, max_tokens=2)
        reply = summarizer.ask("Count from one to twenty.")
        assert (reply.columns["output_tokens"], reply.columns["finish_reason"]) == (2, "length")
        with pytest.raises(ollama.ResponseError, match="context length") as refusal:
            summarizer.ask("1234567 " * 50)
        assert refusal.value.status_code == 400
