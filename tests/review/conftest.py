import threading
from http.server import ThreadingHTTPServer

import pytest

from review.stand_in import Handler, honest
from rotwatch.judge.review.client import Client


@pytest.fixture
def server(monkeypatch):
    """Serves every `openai:` model. `waits` has the pauses that a reader would have made."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.waits, httpd.address = [], [], f"http://127.0.0.1:{httpd.server_port}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{httpd.address}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "invented")
        httpd.gives_odds, httpd.read = True, honest(lambda asked: None)
        monkeypatch.setattr(
            Client, "_pause", lambda self, seconds: self.stopped.is_set() or httpd.waits.append(seconds)
        )
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()
