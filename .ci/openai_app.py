"""An application with the openai client and the recorder. It records one call into the store that it is given."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai

import rotwatch

ANSWER = {
    "object": "chat.completion",
    "model": "stand-in",
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hello."}}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11},
}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(ANSWER).encode())


server = HTTPServer(("127.0.0.1", 0), StandIn)
threading.Thread(target=server.serve_forever, daemon=True).start()
client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="invented")
with rotwatch.record(sys.argv[1]):
    client.chat.completions.create(model="stand-in", messages=[{"role": "user", "content": "Say hello."}])
