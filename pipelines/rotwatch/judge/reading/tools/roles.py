"""The roles that a tool can have, and the one that the words of a name give it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rotwatch.judge.reading.line_cache import cached_for_lines

# From the least effect to the most. Several things done at once have the role of the last of them in this order.
# sql/knowledge/tools.toml says what each means.
ROLES = ("neutral", "lists", "reads", "polls", "checks", "unknown", "delegates", "runs", "edits", "applies", "acts")
LOOKING = ("lists", "reads")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_NAMESPACE = re.compile(r"__|[./:]")
_SQL_CHANGE = re.compile(
    r"(?:^|;)\s*(?:(insert\s+into|delete\s+from|(?:create|drop|alter|truncate)\s+(?:table|index|database|schema))\b"
    r"|update\s+\S+\s+set\b(.*=\s*\w+\s*[-+*/])?)",
    re.IGNORECASE,
)


@cached_for_lines
def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def strongest(roles: Iterable[str]) -> str:
    return max(roles, key=ROLES.index, default="neutral")


def role_of_sql(text: str) -> str | None:
    """Returns an SQL statement's role. An update that computes a column from a column is no mere edit."""
    if change := _SQL_CHANGE.search(text[:2000]):
        return "acts" if any(change.groups()) else "edits"
    return "reads" if re.match(r"(?is)\s*select\b.{1,2000}?\bfrom\b", text) else None


@dataclass(frozen=True)
class ToolVocabulary:
    """The rows of sql/knowledge/tools.toml."""

    verbs: Mapping[str, str]
    nouns: Mapping[str, str]
    # A program -> the further words that must follow it, and the role that it then has.
    programs: Mapping[str, Sequence[tuple[Sequence[str], str]]]
    # What an argument holds -> the words that say so in its name.
    arguments: Mapping[str, frozenset[str]]

    def holds(self, what: str, name: str) -> bool:
        return not self.arguments[what].isdisjoint(words_of(name))

    def role_of_name(self, name: str) -> str:
        """Returns a tool's role by its name's last part, or else its namespace, unless that is an MCP server's."""
        own = _NAMESPACE.split(name)[-1]
        role = self.role_of_words(words_of(own))
        return role if role != "unknown" or name.startswith("mcp__") else self.role_of_words(words_of(name))

    def role_of_words(self, words: Sequence[str]) -> str:
        """Returns the role of the first verb or, with no verb, the one on which the possible nouns agree."""
        verbs = [self.verbs[word] for word in words if word in self.verbs]
        nouns = {self.nouns[word] for word in words if word in self.nouns}
        # "Run" leaves it to the other words to say what is run.
        if telling := [role for role in verbs if role != "runs"]:
            role = strongest([*telling, *nouns]) if {"and", "or"}.intersection(words) else telling[0]
            return "polls" if role in LOOKING and "polls" in nouns else role
        if "polls" in nouns:
            return "polls"
        if verbs and nouns <= {*LOOKING, "delegates"}:
            return "runs"
        if len(nouns - {"runs"}) == 1:
            nouns.discard("runs")
        return nouns.pop() if len(nouns) == 1 else "unknown"


def vocabulary_in(knowledge: Mapping[str, Sequence[Mapping[str, Any]]]) -> ToolVocabulary:
    programs = defaultdict(list)
    for row in knowledge["shell_programs"]:
        for program, *further in map(str.split, row["commands"]):
            programs[program].append((further, row["role"]))
    return ToolVocabulary(
        verbs={word: row["role"] for row in knowledge["role_words"] for word in row.get("verbs", ())},
        nouns={word: row["role"] for row in knowledge["role_words"] for word in row.get("nouns", ())},
        programs=dict(programs),
        arguments={row["holds"]: frozenset(row["words"]) for row in knowledge["argument_words"]},
    )
