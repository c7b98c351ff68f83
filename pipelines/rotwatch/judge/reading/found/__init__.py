"""Finds and follows the facts that nobody declared."""
