"""Brings other tools' traces into a store, and sends feedback to LangSmith."""
