"""Preflight: drives a user's agent with a scripted model, and lets the ordinary findings judge it."""
