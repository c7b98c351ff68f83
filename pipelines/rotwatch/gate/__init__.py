"""Decides whether a batch passes."""
