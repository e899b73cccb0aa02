"""What the similarity scorers share. They compare the subgoal with each option, and are not Jev."""

import math
from collections.abc import Sequence

CAVEAT = "a similarity scorer, not Jev"


def softmax(similarities: Sequence[float], temperature: float) -> list[float]:
    """Turn similarities into probabilities: a lead of `temperature` makes e times the odds."""
    best = max(similarities)
    weights = [math.exp((similarity - best) / temperature) for similarity in similarities]
    total = sum(weights)
    return [weight / total for weight in weights]
