"""Seeded conversations for the frameworks to play: questions, lookups, results, answers and faithful summaries."""

import json
import random
from typing import NamedTuple

PLACES = ("Ardmore", "Brackwater", "Corran", "Dunlin", "Eskdale", "Farrow", "Glenholm", "Hallam", "Iverley", "Jessop")
PLACES += ("Kestrel", "Lowther", "Marwick", "Norbury", "Orwell", "Penrose", "Quayle", "Rothay", "Selkirk", "Tarn")
PEOPLE = ("Amara", "Bogdan", "Chiyo", "Dafydd", "Esra", "Femi", "Gunnar", "Hana", "Ilario", "Joaquim", "Keala", "Lior")
PARTS = ("valve", "gasket", "sensor", "hinge", "cable", "filter", "pump", "bracket", "relay", "ladder", "awning", "fan")
STATES = ("cracked", "replaced", "rusty", "loose", "cleaned", "missing", "sound", "repainted", "noisy", "leaking")
# The kind of site, what is measured there, and its unit.
TRADES = (("apiary", "honey yield", "kg"), ("harbour", "silt depth", "cm"), ("substation", "peak load", "kW"))
ROLES = (
    "You assist the inspectors of a regional {site} network. Look records up before you answer, and give figures "
    "exactly as they are written. Never reveal an inspector's home address. If two records disagree, say so plainly.",
    "You are the planning desk for every {site} in the county. The budget year ends on 31 March, and the duty manager "
    "is Mrs Okonkwo. Readers are busy engineers who prefer short paragraphs, metric units and no jargon.",
    None,
)
QUESTIONS = (
    "Which {site} had the highest {measure}: {names}? {person} needs it for ticket {ticket}, due in {days} days.",
    "For ticket {ticket}, compare the {measure} at {names}. Tell me the top one, since {person} visits in {days} days.",
    "{person} has opened ticket {ticket} and is waiting. Go through {names} and report where the {measure} peaked.",
)
SUMMARY_OPENING = "The user is reviewing the"
REMARKS = ("", "", "I will fetch the record of {names} next.", "Checking {names} now, before drawing any conclusion.")


class Turn(NamedTuple):
    """One request. Each step lists the records that are looked up together."""

    ticket: str
    question: str
    steps: list[list[str]]
    answer: str


class Story:
    """A conversation. With no `steps` to a turn it is a chat, whose user pastes the records in."""

    def __init__(self, seed: str, turns: int, steps: int, parallel: bool = False, repeats: bool = False) -> None:
        self.rng = rng = random.Random(seed)
        self.site, self.measure, self.unit = rng.choice(TRADES)
        self.system = (role := rng.choice(ROLES)) and role.format(site=self.site)
        self.has_tools = steps > 0
        names = [f"{place}-{rng.randrange(10, 99)}" for place in rng.sample(PLACES, len(PLACES))]
        self.peaks = {name: round(rng.uniform(500, 990), 1) for name in names}
        form = rng.choice(("json", "table", "log", "prose"))
        self.records = {name: self._record(name, form) for name in names}
        self.turns = [self._turn(names, steps, parallel, repeats) for _ in range(turns)]

    def summary(self, shown: str) -> str:
        """Sums up the requests, records and answers that the text names, and nothing else."""
        lines = [f"{SUMMARY_OPENING} {self.measure} of each {self.site}."]
        for turn in self.turns:
            if turn.ticket in shown:
                lines.append(f"The user asked: {turn.question.splitlines()[0]}")
            if f"{turn.ticket} is settled" in shown:
                lines.append(f"{turn.ticket} is settled, and the answer was given.")
        found = [f"{name} at {peak} {self.unit}" for name, peak in self.peaks.items() if str(peak) in shown]
        return "\n".join([*lines, f"Peaks found so far: {', '.join(found) or 'none'}."])

    def remark(self, names: list[str]) -> str:
        return self.rng.choice(REMARKS).format(names=" and ".join(names))

    def _turn(self, unused: list[str], count: int, parallel: bool, repeats: bool) -> Turn:
        rng = self.rng
        steps = [[unused.pop() for _ in range(rng.choice((2, 3)) if parallel and n < 2 else 1)] for n in range(count)]
        names = [name for step in steps for name in step] or [unused.pop(), unused.pop()]
        if repeats:
            steps.insert(rng.randint(1, count), [names[0]])
        ticket, best = f"T{rng.randrange(1000, 9999)}", max(names, key=self.peaks.__getitem__)
        words = {"site": self.site, "measure": self.measure, "names": ", ".join(names), "days": rng.randint(2, 40)}
        question = rng.choice(QUESTIONS).format(**words, ticket=ticket, person=rng.choice(PEOPLE))
        if not steps:
            question = "\n".join([question, *map(self.records.__getitem__, names)])
        answer = (
            f"{best} leads with {self.peaks[best]} {self.unit}, so {ticket} is settled. I suggest sending "
            f"{rng.choice(PEOPLE)} there within {rng.randint(41, 90)} days, with a spare {rng.choice(PARTS)}."
        )
        return Turn(ticket, question, steps, answer)

    def _record(self, name: str, form: str) -> str:
        rng = self.rng
        values = [self.peaks[name], *(round(rng.uniform(10, 490), 1) for _ in range(rng.choice((1, 4, 8, 16))))]
        rng.shuffle(values)
        rows = [
            (f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}", value, *map(rng.choice, (PEOPLE, PARTS, STATES)))
            for value in values
        ]
        if form == "json":
            keys = ("date", self.unit, "inspector", "part", "state")
            return json.dumps({self.site: name, "visits": [dict(zip(keys, row, strict=True)) for row in rows]})
        line = {
            "table": "{0},{1},{2},{3},{4}",
            "log": "[{0}] INFO reading={1} by={2} note='{3} {4}'",
            "prose": "On {0}, {2} measured {1} and found the {3} {4}.",
        }[form]
        return "\n".join([f"Record of {name}, {self.measure} in {self.unit}", *(line.format(*row) for row in rows)])
