"""Cutting a state to a number of tokens. The subgoal and the options are never cut."""

from collections.abc import Callable
from dataclasses import replace

from jevloop.policies.decision import Decision
from jevloop.policies.text import cut_middle

Count = Callable[[str], int]

MOST_CHARS_PER_TOKEN = 16
"""A text longer than this allows is cut without being counted, so a huge one costs little."""


def estimate_tokens(text: str) -> int:
    """For want of a tokenizer. Prose takes about four bytes a token, and code about three."""
    return -(-len(text.encode(errors="replace")) // 3)


def cut_state(decision: Decision, most_tokens: int, count: Count) -> Decision:
    """The decision itself if its state fits. Otherwise the observation loses its middle.

    Recent actions go first if they take over half the room. The task is cut only if it would not
    fit even alone.
    """

    def spare(shown: Decision) -> int:
        state = shown.state
        return most_tokens - (count(state) if is_countable(state, most_tokens) else len(state))

    if spare(decision) >= 0:
        return decision
    bare = replace(decision, recent_actions=(), observation="")
    if spare(bare) < 0:
        half = spare(replace(bare, task="")) // 2
        task = _cut(decision.task, lambda text: spare(replace(bare, task=text)) - half)
        bare = replace(bare, task=task)
    kept = replace(bare, recent_actions=decision.recent_actions)
    while kept.recent_actions and spare(kept) < spare(bare) // 2:
        kept = replace(kept, recent_actions=kept.recent_actions[1:])
    observation = _cut(decision.observation, lambda text: spare(replace(kept, observation=text)))
    return replace(kept, observation=observation)


def is_countable(text: str, most_tokens: int) -> bool:
    return len(text) <= most_tokens * MOST_CHARS_PER_TOKEN


def _cut(text: str, spare: Count) -> str:
    """Shorten `text` in proportion to its excess, until `spare` tokens are not negative."""
    room = spare("")
    chars = min(len(text), room * MOST_CHARS_PER_TOKEN)
    while chars > 0 and (excess := -spare(cut_middle(text, chars))) > 0:
        chars = int(chars * 0.98 * room / (room + excess))
    return cut_middle(text, chars)
