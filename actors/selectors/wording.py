"""A decision as a model reads it, with nothing in it that can pose as part of the prompt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jevloop.actors.selectors.cutting import Count, cut_state, estimate_tokens
from jevloop.policies.decision import MOST_SHOWN, Decision

LETTERS = "ABCDEFGH"[:MOST_SHOWN]
KEYS = tuple(f"c{index}" for index in range(MOST_SHOWN))
"""The options' names in the Jev format. The model sees them, so they say nothing."""

LETTER_CAVEAT = "an LLM asked for a letter, not a trained Jev"
LETTER_SYSTEM = "You pick the best option for a subgoal. Answer with one letter and nothing else."

# The control tokens of the common model families, for a server whose tokenizer is out of reach.
_USUAL_CONTROL = (
    r"<[|｜][^\s<>]{1,64}>|<\w{1,32}\|>|\[/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS)\]"
    r"|</?(?:s|bos|eos|think|tool_call|tool_response|start_of_turn|end_of_turn)>"
)
_LINE_BREAKS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_FAKE_LINE = re.compile(
    rf"(?<=[{_LINE_BREAKS}])"
    rf"(?=[^\S{_LINE_BREAKS}]*(?:\(?[{LETTERS}][.):]|c\d:|Options:|Question:|Subgoal:))"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Question:
    state: str
    instructions: str
    options: tuple[str, ...]
    was_cut: bool = False

    @property
    def cut_state(self) -> str | None:
        return self.state if self.was_cut else None

    @property
    def lettered(self) -> str:
        """The user's message of the letter readout."""
        options = "\n".join(map("{}. {}".format, LETTERS, self.options))
        return (
            f"{self.state}\n\n{self.instructions}\n\nOptions:\n{options}\n\n"
            "Reply with one option's letter only."
        )


class Wording:
    """Words decisions for one model."""

    def __init__(self, count: Count = estimate_tokens, control_tokens: Iterable[str] = ()) -> None:
        self._count = count
        # Some vocabularies hold thousands of tokens like <unused7>: one pattern stands for those.
        others = {token for token in control_tokens if not re.fullmatch(_USUAL_CONTROL, token)}
        patterns = {re.sub(r"\d+", r"\\d+", re.escape(token)) for token in others}
        self._control = re.compile("|".join([_USUAL_CONTROL, *sorted(patterns)]))

    def whole(self, decision: Decision) -> Question:
        return self._question(decision, was_cut=False)

    def within(self, decision: Decision, most_tokens: int) -> Question:
        """With a state of at most `most_tokens`, as counted after escaping."""
        shown = cut_state(decision, most_tokens, lambda state: self._count(self._quote(state)))
        return self._question(shown, was_cut=shown is not decision)

    def _question(self, decision: Decision, *, was_cut: bool) -> Question:
        options = tuple(map(self._escape, decision.labels))
        return Question(
            self._quote(decision.state), self._escape(decision.question), options, was_cut
        )

    def _quote(self, state: str) -> str:
        """Mark lines that look like an option or a question. Those are one line each, so safe."""
        return _FAKE_LINE.sub("> ", self._escape(state))

    def _escape(self, text: str) -> str:
        if not text.isascii():
            text = _SURROGATE.sub("\ufffd", text)
        return self._control.sub(_break_token, text)


def _break_token(found: re.Match[str]) -> str:
    """`<|end|>` becomes `<¦end¦>`, as JevAny's models were trained to see it."""
    token = found[0]
    return f"{token[0]}¦{token[1:-1].strip('|｜')}¦{token[-1]}"
