"""Records a module's scenarios into one store, and reads back what each raised."""

import inspect

from langchain_core.messages import HumanMessage

import rotwatch
from agents import WINDOW

# Under the lowest LangChain they have none, so a fallback that is repeated also reads as lost history.
MESSAGES_HAVE_IDS = HumanMessage("").id is not None


def takes(middleware, argument):
    """For scenarios that the lowest LangChain can't play."""
    return argument in inspect.signature(middleware).parameters


class Scenarios:
    """Each scenario is an arm. `raises` is exactly its errors, and at least its warnings."""

    def __init__(self):
        self.plays = {}

    def add(self, *raises, unknown=(), only_if=True, **settings):
        def register(play):
            if only_if:
                self.plays[play.__name__] = (play, set(raises), set(unknown), {"window": WINDOW} | settings)
            return play

        return register

    def record(self, store):
        for name, (play, _, _, settings) in self.plays.items():
            with rotwatch.record(store, arm=name, **settings):
                play()
        return rotwatch.connect(store)

    def verify(self, db, name):
        _, raises, unknown, _ = self.plays[name]
        found = db.sql(
            "select kind, severity, evidence, remedy from findings join runs using (run_id) where arm = ?",
            params=[name],
        ).fetchall()
        assert {
            kind for kind, severity, *_ in found if not raises or severity == "error" or kind in raises
        } == raises, found
        assert all(evidence and remedy for *_, evidence, remedy in found)
        undecided = db.sql(
            """select kind, reason from checks join runs using (run_id)
            where arm = ? and result = 'unknown' and kind in ('overflow', 'summary_fallback')""",
            params=[name],
        ).fetchall()
        assert {kind for kind, _ in undecided} == unknown, undecided
