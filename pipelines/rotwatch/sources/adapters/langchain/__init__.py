"""LangChain's callbacks, as they happen."""
