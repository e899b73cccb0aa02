"""A table is a list of items, and for each column a way to write an item."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jevloop.report.wording import UNKNOWN

T = TypeVar("T")
Columns = dict[str, Callable[[T], str]]
"""Each heading, and how to write what stands under it."""


@dataclass(frozen=True)
class Table:
    """Rows are written when they are asked for, since a terminal shows only the first ones."""

    title: str
    items: Sequence[Any]
    names: Columns[Any]
    """The columns that say what a row is about."""
    figures: Columns[Any]
    """A second line in a figure is its interval."""

    @property
    def headings(self) -> list[str]:
        return [*self.names, *self.figures]

    @property
    def is_empty(self) -> bool:
        writers = self.figures.values()
        return all(write(item) == UNKNOWN for item in self.items for write in writers)

    def rows(self) -> Iterator[list[str]]:
        writers = [*self.names.values(), *self.figures.values()]
        return ([write(item) for write in writers] for item in self.items)
