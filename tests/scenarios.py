"""Records a module's scenarios into one store, and reads back what each raised."""

import rotwatch
from agents import WINDOW


class Scenarios:
    """Each scenario is an arm. `raises` is exactly its errors, and at least its warnings."""

    def __init__(self):
        self.plays = {}

    def add(self, *raises, unknown=(), **settings):
        def register(play):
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
