"""Has a reader settle the questions that the rules left open."""
