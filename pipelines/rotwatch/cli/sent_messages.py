"""Reads from a run's description what its calls were sent, and which of it reached the model."""

from collections import Counter, defaultdict

from rotwatch.report.description import Description
from rotwatch.trace.schema import Row

# The column of a call that holds the tokens of each role's messages.
_SHARES = {"tools": "fixed", "system": "fixed", "assistant": "replies", "tool": "results"}
_FRAMING_CHARS = 16


class SentMessages:
    """A run's `calls` and `messages` by number, and its `gaps`: what the trace lacks of each call's prompt."""

    PARTS = ("calls", "messages", "prompts", "departures", "deliveries", "partial", "findings")

    def __init__(self, run: Description) -> None:
        self.calls = {call["call"]: call for call in run["calls"]}
        self.messages = {message["message"]: message for message in run["messages"]}
        self.gaps = {row["call"]: row["gap"] for row in run["partial"]}
        self.stretches, self.departures, self.findings = run["prompts"], run["departures"], run["findings"]
        self._deliveries: dict[int, list[Row]] = defaultdict(list)
        for row in run["deliveries"]:
            self._deliveries[row["message"]].append(row)

    def sent_in(self, call: Row) -> list[Row]:
        """Lists a call's messages in order, with their states. A role's tokens are shared among them by length."""
        sent: list[int] = [stretch["message"] for stretch in self.stretches if _covers(stretch, call)]
        sizes = [(number, *_size(self.messages[number])) for number in sent]
        totals: Counter[str] = Counter()
        for _, share, size in sizes:
            totals[share] += size
        return [
            {
                "message": number,
                "tokens": call[share] and round(call[share] * size / totals[share]),
                "state": self.state(number, call),
            }
            for number, share, size in sizes
        ]

    def state(self, message: int, call: Row) -> str | None:
        """Gives the state in `deliveries` of a message that the call was sent, or None if it was not answered."""
        usual = "seen" if call["status"] == "answered" else None
        return next((row["state"] for row in self._deliveries[message] if _covers(row, call)), usual)

    def calls_sending(self, message: int) -> list[int]:
        return sorted(
            {
                number
                for stretch in self.stretches
                if stretch["message"] == message
                for number in range(stretch["first_call"], stretch["last_call"] + 1)
                if number in self.calls and self.calls[number]["conversation"] == stretch["conversation"]
            }
        )


def _covers(series: Row, call: Row) -> bool:
    is_within = series["first_call"] <= call["call"] <= series["last_call"]
    return bool(is_within and series["conversation"] == call["conversation"])


def _size(message: Row) -> tuple[str, int]:
    share = "summary" if message["is_summary"] else _SHARES.get(message["role"], "user_text")
    return share, _FRAMING_CHARS + (message["unseen_characters"] or len(message["text"] or ""))
