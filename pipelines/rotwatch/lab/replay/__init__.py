"""Has recorded compactions summarised again, without running the agents."""
