"""Works out which of a run's calls form one conversation, whatever the run's source.

`observed` reads a trace back, `given` turns each prompt into what the model was given, and `links` finds whose replies
each prompt holds. `grouper` then places each call, by the rules in `continuity`, `helpers` and `side_calls`.
"""
