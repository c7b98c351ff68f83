"""Reads the traces that other tools wrote, and stores them as ordinary runs."""
