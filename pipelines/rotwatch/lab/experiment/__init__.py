"""Experiment files, the agents that their arms describe, and the batch runner."""
