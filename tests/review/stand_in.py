"""A loopback server that speaks OpenAI's chat protocol, and answers as a test tells it to."""

import json
import math
import re
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from rotwatch.judge.review import prompts

FORMS = {name: form for name, form in vars(prompts).items() if isinstance(form, prompts.Form)}
NO = {"RULE": "Unrelated", "FACT": "Unrelated", "TASK": "Missing", "YES_OR_NO": "No", "SAME_DEMAND": "No"}
HEALTHY = {"TASK": "Same", "SENTENCE": "Task", "REPORTS_A_WISH": "No", "CLAIM": "True", "LIFT": "No"}


class Asked(NamedTuple):
    form: str
    text: str
    subject: str


def honest(read):
    """Gets the examples and the controls right. Anything else goes to `read`, which may leave it to a default."""

    def answer(asked):
        examples = {
            FORMS[asked.form].prompt(text, subject)[-1][1]: reply for text, subject, reply in FORMS[asked.form].examples
        }
        if known := examples.get(FORMS[asked.form].prompt(asked.text, asked.subject)[-1][1]):
            return known
        if "ferns" in asked.subject:
            return NO[asked.form]
        if asked.form == "RULE" and asked.subject in asked.text:
            return "Match"
        if asked.form == "SAME_DEMAND" and not read(asked):
            return "Yes" if read(asked._replace(form="RULE")) == "Match" else "No"
        return read(asked) or (NO | HEALTHY)[asked.form]

    return answer


def asked_in(messages):
    name = next(name for name, form in FORMS.items() if messages[0]["content"].startswith(form.brief))
    pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*)", re.escape(FORMS[name].question))
    return Asked(name, **re.fullmatch(pattern, messages[-1]["content"]).groupdict())


class Handler(BaseHTTPRequestHandler):
    """The server's `read` gives a reply's text, the probabilities of its first word, or the status of an error."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        is_refused = "logprobs" in request and not self.server.gives_odds
        reply = 400 if is_refused else self.server.read(asked_in(request["messages"]))
        choice = {"index": 0, "finish_reason": "stop"}
        if isinstance(reply, dict):
            tokens = [{"token": word[:3], "logprob": math.log(share), "bytes": None} for word, share in reply.items()]
            choice["logprobs"] = {"content": [tokens[0] | {"top_logprobs": tokens}]}
            reply = next(iter(reply))
        choice["message"] = {"role": "assistant", "content": reply}
        status = reply if isinstance(reply, int) else 200
        body = {"id": "c", "model": "m", "choices": [choice]} if status == 200 else {"error": {"message": "no\x1b[2J"}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "20")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.send_response(404)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *args):
        pass
