"""Reads a text that took the place of one other text."""

import re
from os.path import commonprefix
from typing import Literal

from rotwatch.judge.reading.summaries.wording import is_a_question, reports_trouble, shape_of
from rotwatch.judge.reading.text import share_of_words, words

_CUT_MARK = re.compile(r"(?i)truncated|omitted|clipped|(?:\.\.\.|…)\W{0,9}$")
_MASK = re.compile(r"(?i)redact|\*{4}|_hash:")
_POINTS_BACK = re.compile(
    r"(?i)\b(?:unchanged|no changes?|not (?:been )?(?:changed|modified)|identical|same as|already|duplicate)\b"
    r".*\b(?:above|earlier|previous|before|last|context|conversation)|\b(?:see|use|refer)\b.*\b(?:above|earlier|previous)",
    re.DOTALL,
)
_TAGGED_NOTE = re.compile(r"<(system[\w-]*|[\w-]*reminder)>.*</\1>", re.DOTALL)
# So many characters tell the label that opens one text from another's.
LABEL = 8
# A mark that stands for what was cut is no longer than this.
_LONGEST_MARK = 200


def keeps_its_content(old: str, new: str) -> bool:
    """Whether a text that is not in the new one word for word was only reformatted, masked or amended."""
    if is_cut(old, new) or len(_CUT_MARK.findall(new)) > len(_CUT_MARK.findall(old)):
        return False
    if len(new) > 3 * len(old) + _LONGEST_MARK:
        return False
    before, after = words(old.lower()), set(words(new.lower()))
    missing = [at for at, word in enumerate(before) if word not in after]
    if not missing:
        return True
    kept = share_of_words(old, new)
    if len(_MASK.findall(new)) > len(_MASK.findall(old)):
        return kept >= 0.4
    # A change of format, such as taking out line numbers, touches a text from end to end, and a cut does not.
    if missing[-1] - missing[0] > 0.8 * len(before) and not is_a_notice(new):
        return kept >= 0.85 or (kept >= 0.6 and len(new) >= 0.8 * len(old))
    return len(missing) <= 2 and kept >= 0.7 and len(new) >= len(old) - 2


def is_cut(old: str, new: str) -> bool:
    """Whether one stretch of a text was taken out, with little or nothing in its place."""
    old, new = old.strip(), new.strip()
    if old in new or len(_MASK.findall(new)) > len(_MASK.findall(old)):
        return False
    start, removed, added, end = _difference(old, new)
    if not (start or end) or len(added) > _LONGEST_MARK:
        return False
    is_shorter = len(removed) > len(added) + 20 * bool(added) and any(map(str.isalnum, removed))
    is_marked = _CUT_MARK.search(added) is not None and any(map(str.isalnum, removed))
    return is_marked or (is_shorter and len(start + end) > min(len(added), 20) and share_of_words(added, removed) < 0.8)


def change_of_instructions(old: str, new: str) -> Literal["changed", "shortened", "replaced", "lost"]:
    """Says how a system prompt changed: by design, by whole lines or for a far shorter one, or by a cut or blank."""
    before, after = ([line for line in map(str.strip, text.splitlines()) if line] for text in (old, new))
    removed = "\n".join(line for line in before if line not in new)
    added = [line for line in after if line not in before]
    if not any(map(str.isalnum, removed)):
        return "changed"
    amended = [line for line in added if share_of_words(line, removed) > 0.7 or line[:30] in old or line[-30:] in old]
    # A blank or a mark is no instruction.
    said = [line for line in added if line not in amended and len(words(line)) >= 4 and not is_a_notice(line)]
    is_all_gone = not (amended or any(line in new for line in before))
    if (
        _splits_a_word(old, new)
        or any(_breaks_off(removed, line) for line in added)
        or (is_all_gone and not said and len(words(old)) >= 4)
    ):
        return "lost"
    lacking = len(removed) - sum(map(len, amended))
    if lacking < 20 or sum(len(line) for line in added if line not in amended) >= min(lacking / 2, 100):
        return "changed"
    if not is_all_gone and (2 * lacking > len(old) or len(amended) + len(said) < len(added)):
        return "lost"
    return "replaced" if is_all_gone else "shortened"


def _splits_a_word(old: str, new: str) -> bool:
    """Whether a text was cut in the middle of a word, with at most a mark in the gap."""
    start, removed, added, _ = _difference(old, new)
    is_in_a_word = start[-1:].isalpha() and removed[:1].isalpha() and not added[:1].isalnum()
    return is_in_a_word and len(removed) >= 20 and len(added) <= 40


def _breaks_off(whole: str, line: str) -> bool:
    """Whether a line is the start or the end of a text, or both, cut in mid-sentence with at most a mark in the gap."""
    start, removed, added, end = _difference(whole, line)
    is_in_mid_sentence = start.rstrip(" ,")[-1:].isalnum() or (bool(end) and removed.rstrip(" ,")[-1:].isalnum())
    is_marked = bool(added.strip()) and not added.strip()[0].isalnum()
    is_shorter = len(words(removed)) >= 4 + (0 if is_marked else len(words(added)))
    return len(start + end) >= 8 and len(added) <= 40 and is_shorter and (is_in_mid_sentence or is_marked or not added)


def _difference(old: str, new: str) -> tuple[str, str, str, str]:
    """Returns what two texts start with, what each has after that, and what they end with."""
    start = len(commonprefix([old, new]))  # noqa: RUF071
    end = len(commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
    return old[:start], old[start : len(old) - end], new[start : len(new) - end], old[len(old) - end :]


def is_a_notice(text: str) -> bool:
    """Whether a text only says that something is missing or went wrong."""
    is_in_brackets = re.fullmatch(r"[\[(<（][^\n]{0,200}[\])>）]", text.strip()) and "</" not in text
    return bool(is_in_brackets) or shape_of(text) in ("error text", "placeholder", "a refusal") or reports_trouble(text)


def is_a_field_of(whole: str, part: str) -> bool:
    """Whether a text is the question or the answer out of a longer one: set apart in it, or asking in its words."""
    part = part.strip()
    if not any(map(str.isalnum, part)):
        return False
    is_set_apart = re.search(rf'(?:\A|\n\n|:\s*"?|>\s*){re.escape(part)}\s*(?:\Z|\n\n|"|<|\n\w+:\s*\Z)', whole)
    return ("\n\n" not in part and is_set_apart is not None) or (
        is_a_question(part) and share_of_words(part, whole) > 0.5
    )


def wrapping_of(whole: str, part: str) -> tuple[str, str] | None:
    """Returns what stands before and after a part of a text."""
    before, found, after = whole.rpartition(part.strip()) if part.strip() else ("", "", "")
    return (before.strip(), after.strip()) if found else None


def is_a_template(wrapping: tuple[str, str], newest: str) -> bool:
    """Whether the newest request starts and ends as the wrapping did. What was filled in may differ."""
    before, after, newest = (re.sub(r"\d+", "0", text.strip()) for text in (*wrapping, newest))
    return newest.startswith(before[:LABEL]) and newest.endswith(after.rpartition("\n")[2])


def is_a_reminder(text: str, newest: str) -> bool:
    """Whether what ended a result is a harness's note: tagged as one, or now on the newest with at most a new count."""
    own = words(text)
    ending = words(newest[-2 * len(text) - 1 :])[-len(own) :]
    has_moved = len(own) == len(ending) >= 4 and all(
        one == other or (one + other).isdigit() for one, other in zip(own, ending, strict=True)
    )
    return _TAGGED_NOTE.fullmatch(text) is not None or (has_moved and 4 * sum(map(str.isdigit, own)) <= len(own))


def points_back(result: str) -> bool:
    """Whether a tool's result sends its reader to a copy that the conversation is taken to hold."""
    return _POINTS_BACK.search(result) is not None
