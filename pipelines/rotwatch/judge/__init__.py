"""Runs the SQL views over a store."""
