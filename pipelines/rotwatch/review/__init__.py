"""Has a second reader settle the questions that the rules left open; `rotwatch review`."""
