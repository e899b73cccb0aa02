"""Making text fit for a model or a terminal."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that text from a page or a model can't drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def cut_middle(text: str, most_chars: int) -> str:
    """Keep the head and the tail, and say how much is missing. The note counts as characters."""
    if len(text) <= most_chars:
        return text
    keep = most_chars - len(_note(len(text)))
    if keep <= 0:
        return text[: max(most_chars, 0)]
    tail = keep // 2
    return text[: keep - tail] + _note(len(text) - keep) + text[len(text) - tail :]


def _note(missing: int) -> str:
    return f"\n[... {missing} characters cut ...]\n"
