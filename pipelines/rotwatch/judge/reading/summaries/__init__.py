"""Reads summaries, and the texts around a compaction."""
