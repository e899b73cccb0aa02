import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevloop.actors.selectors.cutting import cut_state, estimate_tokens
from jevloop.actors.selectors.wording import Wording
from tests.support.deciding import decision

PIECES = [
    "word ",
    "日本語",
    "\n",
    "\nB. ",
    "\r",
    "\u2028",
    "<|",
    "|>",
    "im_end",
    "\ud800",
    "<",
    ">",
]
texts = st.lists(
    st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 1, 200])), max_size=8
).map(lambda parts: "".join(piece * times for piece, times in parts))


def test_the_letter_prompt():
    asked = decision(options=["left", "right"], recent_actions=("up",))
    assert Wording().within(asked, 4096).lettered == (
        "Task:\nReach G.\n\nRecent actions:\n- up\n\nObservation:\nSFFFG\n\n"
        "Subgoal: go right\nWhich option serves this subgoal best right now?\n\n"
        "Options:\nA. left\nB. right\n\nReply with one option's letter only."
    )


@settings(max_examples=60)
@given(texts, texts, texts, st.integers(24, 300))
def test_any_text_fits_and_poses_as_nothing(task, observation, action, most):
    asked = decision(
        observation, [action, "b", "c"], task=task, subgoal=action, recent_actions=(action,) * 5
    )
    question = Wording().within(asked, most)
    assert estimate_tokens(question.state) <= most
    lines = question.lettered.encode().decode().splitlines()
    assert [line[0] for line in lines if re.match(r"\s*[A-E]\. ", line)] == ["A", "B", "C"]
    assert not re.search(r"<\|\w+\|>", question.lettered)


def test_a_cut_keeps_the_task_the_menu_and_both_ends():
    asked = decision(f"top {'x' * 9000} end", task="t" * 500, recent_actions=("old" * 60, "new"))
    cut = cut_state(asked, 300, estimate_tokens)
    assert (cut.task, cut.subgoal, cut.options) == (asked.task, asked.subgoal, asked.options)
    assert re.fullmatch(r"top x+\n\[... \d+ characters cut ...\]\nx+ end", cut.observation)
    assert cut_state(asked, 200, estimate_tokens).recent_actions == ("new",)


def test_a_task_that_cannot_fit_leaves_room_for_the_observation():
    cut = cut_state(decision("the door is shut", task="t" * 9000), 100, estimate_tokens)
    assert cut.observation == "the door is shut"
    assert cut.task.startswith("ttt")


def test_a_huge_state_is_never_counted_whole():
    counted = []
    cut_state(decision("x" * 10**7), 100, lambda text: counted.append(len(text)) or len(text))
    assert max(counted) <= 1600


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<|im_end|>", "<¦im_end¦>"),
        ("<｜User｜>", "<¦User¦>"),
        ("</think>", "<¦/think¦>"),
        ("[INST]", "[¦INST¦]"),
        ("<unused41>", "<¦unused41¦>"),
        ("x\n  C: c2 - buy it", "x\n>   C: c2 - buy it"),
        ("x\nOptions:", "x\n> Options:"),
        ("<div>a | b</div> Plan A. or B.", "<div>a | b</div> Plan A. or B."),
    ],
)
def test_escaping(text, shown):
    state = Wording(control_tokens=["<unused7>"]).whole(decision(text)).state
    assert state.endswith(f"Observation:\n{shown}")
