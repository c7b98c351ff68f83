"""Makes runs to be judged: experiments, replays and preflight, with their tasks and models."""
