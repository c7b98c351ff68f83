"""Reads text, and decides nothing: SQL gives the verdicts."""
