"""A run's own gate."""

from typing import Any

from jevloop.runtime.gate import Claim, Settlement
from jevloop.runtime.log import EventLog
from jevloop.study.study import Study


class Gatekeeper:
    """Counts calls and money."""

    def __init__(self, study: Study, log: EventLog, spent_usd: float = 0.0) -> None:
        self.spent_usd = spent_usd
        self.calls = 0

    async def reserve(self, claim: Claim) -> None:
        return

    def settle(self, claim: Claim, settlement: Settlement) -> None:
        self.spent_usd += settlement.usd
        self.calls += claim.role == "planner" and settlement.outcome == "answered"

    def statistics(self) -> dict[str, Any]:
        return {"calls": self.calls, "spent_usd": self.spent_usd}
