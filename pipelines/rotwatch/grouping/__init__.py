"""Works out which of a run's calls form one conversation, whatever the run's source.

`observed` reads a trace back, and `given` turns each prompt into what the model was given. `grouper` then places each
call, by the rules in `continuity` and `asides`, and `tables` writes down the result for SQL to judge.
"""
