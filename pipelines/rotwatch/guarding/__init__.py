"""Puts back what a summary lost, inside the user's own agent. It calls on the gate's readers, and ships without it."""
