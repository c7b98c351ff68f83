"""The `rotwatch_run` fixture."""
