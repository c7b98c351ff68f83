"""Turns LangChain callbacks into a trace."""
