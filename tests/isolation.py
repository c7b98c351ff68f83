"""Keeps every client in a test away from real providers and clouds, even in a thread that outlives its test."""

import os
import socket

INHERITED = ("OPENAI_", "ANTHROPIC_", "OLLAMA_", "AZURE_", "AWS_", "GOOGLE_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")
INHERITED += ("GEMINI_", "CLAUDE_CODE_USE_", "ROTWATCH_READER")
# Bound and never listening, so it refuses every connection.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))

NO_CLOUD = {
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{_closed.getsockname()[1]}",
    "AWS_ACCESS_KEY_ID": "invented-stranger",
    "AWS_SECRET_ACCESS_KEY": "invented-stranger",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
}


def isolate():
    """For the rest of this process, and for its children."""
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        del os.environ[name]
    os.environ.update(NO_CLOUD)
