"""Numbers as spreadsheets write them: 1,234.5 or 1.234,5 or 1 234,5, with $ or %."""

import re
import unicodedata
from collections.abc import Iterable

_NULLS = frozenset(("", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null"))
_TRUTHS = {"true": "1", "false": "0"}
_DECORATION = re.compile(r"[$'’\s]")
_OTHER = {".": ",", ",": "."}
_DOUBTFUL = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
"""1,536 is one and a half in Berlin, and fifteen hundred in Boston."""
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?", re.ASCII)
_SIMPLE = re.compile(r"\d{1,18}(\.\d+)?", re.ASCII)
"""Nearly every number is one, and needs no more thought."""
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?", re.ASCII)


def _bare(text: str) -> str:
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-").casefold()
    return _TRUTHS.get(text, text)


class Notation:
    """Learns from a file's plain cases which mark is its decimal one, to read the doubtful ones."""

    def __init__(self, separator: str) -> None:
        self._usual = {".", ","} if separator == ";" else {"."}
        self._decimal: set[str] = set()
        self._grouping: set[str] = set()

    def learn(self, texts: Iterable[str], *, whole: bool) -> None:
        """Look at one column; `whole` says that it holds counts."""
        for text in (_bare(text) for text in texts if "." in text or "," in text):
            if doubtful := _DOUBTFUL.fullmatch(text):
                if whole and not text.endswith("000"):
                    self._grouping.add(doubtful[1])
            elif grouped := _GROUPED.fullmatch(text):
                self._grouping.add(grouped[1])
                self._decimal.add(_OTHER[grouped[1]])
            elif _PLAIN.fullmatch(text):
                self._decimal.add("," if "," in text else ".")

    def read(self, text: str, *, share: bool = False) -> float | None:
        """A `share` is never in the thousands. Raise ValueError with what is wrong."""
        if _SIMPLE.fullmatch(text) and not _DOUBTFUL.fullmatch(text):
            return float(text)
        text = _bare(text)
        if text in _NULLS:
            return None
        if not share and (grouped := _GROUPED.fullmatch(text)):
            mark = grouped[1]
            if not _DOUBTFUL.fullmatch(text) or self._groups_with(mark, text):
                text = text.replace(mark, "")
        if not _PLAIN.fullmatch(text):
            raise ValueError("is not a number; leave the cell empty if it is unknown")
        number = float(text.removesuffix("%").replace(",", "."))
        if abs(number) > 1e19:
            raise ValueError("is too large")
        return number / 100 if text.endswith("%") else number

    def _groups_with(self, mark: str, text: str) -> bool:
        if self._grouping == {mark} and mark not in self._decimal:
            return True
        decimal = (self._decimal | {_OTHER[other] for other in self._grouping}) or self._usual
        if mark in decimal and (decimal is self._usual or len(decimal) == 1):
            return False
        raise ValueError(
            f"is ambiguous: it may mean {text.replace(mark, '')} or {text.replace(mark, '.')}, and "
            "the file's other numbers do not settle which. Use one decimal mark throughout, and "
            "no thousands separator"
        )
