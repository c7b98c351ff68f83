"""Reads standing instructions: which a message gives, and what another text makes of one. English only."""
