"""Seeds, as a study file writes them: "3000-3009", "1, 4, 7-9", a list or one number."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

MOST_SEEDS = 1_000_000
_PIECE = re.compile(r"(\d{1,18})(?:\s*(?:-|–|\.\.)\s*(\d{1,18}))?", re.ASCII)


def parse_seeds(given: object) -> Sequence[int]:
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    spans = [_span(piece.strip()) for piece in re.split(r"[,;]", text) if piece.strip()]
    count = sum(map(len, spans))
    if not 0 < count <= MOST_SEEDS:
        raise ValueError(f'give from 1 to {MOST_SEEDS:,} seeds, as in "3000-3009"')
    if len(spans) == 1:
        return spans[0]
    seeds = tuple(chain(*spans))
    if len(set(seeds)) < count:
        raise ValueError("a seed is given twice; to play each seed several times, set `attempts`")
    return seeds


def _span(piece: str) -> range:
    match = _PIECE.fullmatch(piece)
    if match is None:
        raise ValueError(f'{piece[:40]!r} is no seed; write "3000-3009" or [1, 2, 3]')
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise ValueError(f"{piece!r} runs backwards. Did you mean '{last}-{first}'?")
    return range(first, last + 1)


def format_seeds(seeds: Iterable[int]) -> str:
    """The shortest text that `parse_seeds` reads as these seeds, in rising order."""
    spans: list[list[int]] = []
    for seed in sorted(seeds):
        if spans and spans[-1][1] == seed - 1:
            spans[-1][1] = seed
        else:
            spans.append([seed, seed])
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in spans)
