"""What a shell command did. Nothing is run or expanded, so what a variable or a script hides stays unknown."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rotwatch.judge.reading.tools.roles import LOOKING, ToolVocabulary, role_of_sql, strongest, words_of

# shlex is no use here: it drops the quotes that tell the operator > from the pattern ">".
_TOKEN = re.compile(
    r"""\#[^\n]*|(?P<copy>\d*[<>]&[\d-]+)|(?P<redirect>[\d&]?>[>|]?|<+)|(?P<end>[;&|()`\n])"""
    r"""|(?P<word>(?:[^\s;&|()`<>"'\\]++|\\.|"(?:[^"\\]++|\\.)*+"|'[^']*+')++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""\\(.)|"((?:[^"\\]++|\\.)*+)"|'([^']*+)'""", re.DOTALL)
_HEREDOC = re.compile(r"""<<-?\s*["']?(\w++)["']?([^\n]*+)\n(.*?)(?:^\s*\1$|\Z)""", re.DOTALL | re.MULTILINE)
_PATH = re.compile(r"(?<![\w./~-])[\w./~-]*[\w-]\.[A-Za-z]\w{0,7}(?![\w./(])")
_SETTING = re.compile(r"\w+=|-|\d+[smh]?$")
_REHEARSALS = {"--dry-run", "--dryrun", "--help", "--version", "--check"}
_DEEPEST = 3


class CommandEffect(NamedTuple):
    role: str
    # What was read if the role is to look, and otherwise what may have been changed.
    files: list[str]
    # Those of them that it showed or replaced from start to end.
    whole_files: Sequence[str] = ()


class _Simple(NamedTuple):
    words: list[str]
    # Each redirection's operator and file.
    redirects: list[tuple[str, str]]


def paths_in(text: str) -> list[str]:
    return _PATH.findall(text)


def read_command(command: str, vocabulary: ToolVocabulary, depth: int = 0) -> CommandEffect:
    documents = "\n".join(document[3] for document in _HEREDOC.finditer(command))
    effects, folder = [], ""
    for simple in _simple_commands(_HEREDOC.sub(r"\2", command).replace("\\\n", " ")):
        if simple.words[:1] == ["cd"]:
            folder = posixpath.join(folder, simple.words[-1])
            continue
        for role, files, whole in [_program(simple.words, documents, vocabulary, depth), *_redirections(simple)]:
            effects.append(CommandEffect(role, within(folder, files), within(folder, whole)))
    role = strongest(effect.role for effect in effects)
    # A command that also builds or generates something has changed the state that it applies.
    if role == "applies" and any(effect.role in ("checks", "runs") for effect in effects):
        role = "runs"
    telling = [effect for effect in effects if role in LOOKING or effect.role in ("runs", "edits", "applies", "acts")]
    is_alone = sum(effect.role != "neutral" for effect in effects) == 1
    whole_files = [file for effect in telling if is_alone or effect.role == "edits" for file in effect.whole_files]
    return CommandEffect(role, [file for effect in telling for file in effect.files], whole_files)


def within(folder: str, files: Sequence[str]) -> list[str]:
    return [posixpath.join(folder, file) for file in files]


def _simple_commands(command: str) -> Iterator[_Simple]:
    simple, operator = _Simple([], []), None
    for token in _TOKEN.finditer(command + "\n"):
        if token["end"]:
            yield simple
            simple, operator = _Simple([], []), None
        elif token["redirect"]:
            operator = token["redirect"]
        elif token["word"]:
            word = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", token["word"])
            if operator:
                simple.redirects.append((operator, word))
            else:
                simple.words.append(word)
            operator = None


def _redirections(simple: _Simple) -> Iterator[CommandEffect]:
    for operator, file in simple.redirects:
        if operator == "<":
            yield CommandEffect("neutral", [file])
        elif ">" in operator and not file.startswith("/dev/"):
            yield CommandEffect("acts", [file]) if operator == ">>" else CommandEffect("edits", [file], [file])


def _program(words: list[str], documents: str, vocabulary: ToolVocabulary, depth: int) -> CommandEffect:
    while words and (_SETTING.match(words[0]) or _listed(words[:3], vocabulary) == "wraps"):
        words = words[1:]
    if not words:
        return CommandEffect("neutral", [])
    operands = [word for word in words[1:] if word and not word.startswith("-") and not word.isdigit()]
    role = _listed(words, vocabulary)
    if role == "shell" and any(re.fullmatch(r"-\w*c", word) for word in words[1:3]) and depth < _DEEPEST:
        return read_command(operands[0] if operands else "", vocabulary, depth + 1)
    if role in (None, "shell", "wraps"):
        role = _unlisted(words[0], operands, documents, vocabulary)
    if role in ("edits", "applies", "acts") and not _REHEARSALS.isdisjoint(words):
        role = "checks"
    if role in LOOKING:
        return CommandEffect(role, operands, operands if words[0] == "cat" else ())
    if role == "neutral":
        return CommandEffect(role, [])
    return CommandEffect(str(role), [*operands, *paths_in(" ".join([*operands, documents]))])


def _listed(words: list[str], vocabulary: ToolVocabulary) -> str | None:
    """Returns the role of the row that says most about the command."""
    rows = vocabulary.programs.get(posixpath.basename(words[0]), ())
    fitting = [(len(wanted), role) for wanted, role in rows if all(_has(words[1:], word) for word in wanted)]
    return max(fitting, key=lambda row: row[0])[1] if fitting else None


def _has(words: list[str], wanted: str) -> bool:
    """Whether a command has a word or an option, which may be grouped with others or have its value attached."""
    if re.fullmatch(r"-\w", wanted):
        return any(re.match(rf"-[A-Za-z]{{0,3}}{wanted[1]}(?![a-z]{{3}})", word) for word in words)
    return any(wanted in (word, word.partition("=")[0], word.removeprefix("-X")) for word in words)


def _unlisted(program: str, operands: list[str], documents: str, vocabulary: ToolVocabulary) -> str:
    """Returns an unlisted program's role, reading a script or subcommand as a tool's name: `npm run build`."""
    if statements := [role for text in [*operands, documents] if (role := role_of_sql(text))]:
        return strongest(statements)
    names = [program, *(operand for operand in operands[:3] if re.fullmatch(r"[\w./:-]+", operand))]
    if vocabulary.nouns.get(names[-1]) == "polls":
        return "polls"
    words = [word for name in names for word in words_of("/".join(name.split("/")[-2:]))]
    # A test is named after what it tests.
    role = "checks" if "checks" in map(vocabulary.nouns.get, words) else vocabulary.role_of_words(words)
    return "runs" if role in ("unknown", "delegates") else role
