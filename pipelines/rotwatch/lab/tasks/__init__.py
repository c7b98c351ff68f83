"""Questions with computed answers, the tools that answer them, and the scoring of replies."""
