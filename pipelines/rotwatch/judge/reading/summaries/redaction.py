"""Tells a text that redaction cut or masked whole from one in which it only hid a key or an address."""

from collections import Counter
from collections.abc import Sequence


def blinded(texts: Sequence[tuple[str, int, bool]]) -> list[bool]:
    """Says which texts redaction made unreadable. Each comes with its former length, and whether it was changed."""
    # What the redactor does shows in how it treated the run's other texts.
    shortened_to = Counter(len(text) for text, chars, _ in texts if chars > len(text))
    longest = max((len(text) for text, _, _ in texts), default=0)
    changes_all = sum(is_redacted for _, _, is_redacted in texts) >= 0.8 * len(texts)

    def is_blinded(text: str, chars: int) -> bool:
        kept = len(text)
        is_at_a_limit = longest - 8 <= kept < chars and (shortened_to[kept] > 1 or kept < 0.9 * chars)
        is_a_mask = (changes_all and kept <= 80) or len(set(filter(str.isalpha, text[:400]))) <= 3
        return chars - kept > max(200, 0.3 * chars) or is_at_a_limit or is_a_mask

    return [is_redacted and is_blinded(text, chars) for text, chars, is_redacted in texts]
