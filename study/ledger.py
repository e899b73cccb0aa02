"""What a run remembers of the tries it has made: a few dozen bytes for a finished episode."""

from hashlib import blake2b

from jevloop.runtime.rows import Row, spent_usd


def _key(episode: str) -> int:
    return int.from_bytes(blake2b(episode.encode(), digest_size=11).digest())


class Ledger:
    def __init__(self) -> None:
        self._finished: set[int] = set()
        self._aborted: dict[int, int] = {}
        """The number of the last try of each episode that has only aborted ones."""
        self._may_have_acted: set[int] = set()
        self.frontier_calls = 0
        self.spent_usd = 0.0

    @property
    def finished(self) -> int:
        return len(self._finished)

    @property
    def aborted(self) -> int:
        return len(self._aborted)

    def add(self, row: Row) -> None:
        key = _key(row["episode"])
        self.frontier_calls += row["frontier_calls"]
        self.spent_usd += spent_usd(row)
        if row["status"] == "aborted":
            self._aborted[key] = max(row["try"], self._aborted.get(key, 0))
            if row["frontier_calls"]:
                self._may_have_acted.add(key)
        else:
            self._finished.add(key)
            self._aborted.pop(key, None)
            self._may_have_acted.discard(key)

    def lacks_row(self, episode: str, try_number: int) -> bool:
        key = _key(episode)
        return key not in self._finished and try_number > self._aborted.get(key, 0)

    def next_try(self, episode: str, *, repeatable: bool) -> int | None:
        """The number of the try to make, or None if the episode must not run again."""
        key = _key(episode)
        if key in self._finished or (not repeatable and key in self._may_have_acted):
            return None
        return self._aborted.get(key, 0) + 1
