"""The transcripts of coding agents."""
