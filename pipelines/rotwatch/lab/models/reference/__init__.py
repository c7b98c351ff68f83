"""The reference model: a rule-based chat model that drives the real middleware with no server."""
