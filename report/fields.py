"""The fields of a row, by type."""

from jevloop.runtime.rows import Row

TEXTS = (
    *("study", "episode", "tier", "env", "task", "stratum", "level"),
    *("frontier_model", "jev_model", "protocol", "status", "reason", "answer", "error"),
)
ORDINALS = ("try", "seed", "attempt")
COUNTS = (
    *("frontier_calls", "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"),
    *("total_tokens", "jev_calls", "jev_actions", "frontier_actions", "eligible"),
    *("eligible_by_jev", "delegated_plans", "agreements"),
    *("repairs", "jev_failures", "fallbacks", "invalid_actions", "retries"),
)
AMOUNTS = (
    *("reward", "cost_usd", "unsettled_usd", "judge_cost_usd", "jev_cost_usd"),
    *("wall_s", "queued_s", "jev_s", "regret"),
)
NUMBERS = (*ORDINALS, *COUNTS, *AMOUNTS)
STATUSES = ("scored", "unscored", "aborted")

BLANK: Row = dict.fromkeys((*TEXTS, "success", *NUMBERS))
"""A row of which nothing is known."""
