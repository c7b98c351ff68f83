"""A loopback server that speaks OpenAI's chat protocol, and reads by looking for words."""

import json
from http.server import BaseHTTPRequestHandler

from rotwatch.review.chat import CONTROL


def said(verdict, quote=""):
    return json.dumps({"quote": quote, "verdict": verdict})


def honest(reply):
    """Gets the controls right, and gives `reply`, or what it makes of the question, to anything else."""

    def read(asked):
        if asked.get("rule") == CONTROL:
            return said("kept", CONTROL) if CONTROL in asked["summary"] else said("dropped")
        return reply(asked) if callable(reply) else reply

    return read


class Handler(BaseHTTPRequestHandler):
    """The server's `read` gives a reply's text, or the status of an error."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.read(json.loads(request["messages"][-1]["content"]))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        status = reply if isinstance(reply, int) else 200
        body = {"id": "c", "model": "m", "choices": [choice]} if status == 200 else {"error": {"message": "no\x1b[2J"}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "20")
        # Or the provider's client would try again by itself, and wait.
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.send_response(404)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *args):
        pass
