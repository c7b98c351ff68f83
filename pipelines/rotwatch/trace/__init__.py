"""The trace model and the store."""
