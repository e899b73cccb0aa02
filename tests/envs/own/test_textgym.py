import gymnasium
import pytest
from gymnasium import spaces

import jevloop
from tests.support import studies
from tests.support.scripted import DONE, SCRIPT, plan, step
from tests.support.studies import table


class Password(gymnasium.Env):
    observation_space = action_space = spaces.Text(100)

    def __init__(self, reward=1.0, info=None, as_dict=False):
        self.reward, self.info, self.as_dict = reward, info or {}, as_dict

    def show(self, text):
        return {"door": text, "tries": 1} if self.as_dict else text

    def reset(self, seed=None, options=None):
        return self.show(f"The word is w{seed}."), self.info

    def step(self, action):
        right = action == "w7"
        return (
            self.show("Open." if right else "Shut."),
            self.reward * right,
            right,
            False,
            self.info,
        )


gymnasium.register("Password-v0", Password, max_episode_steps=2)
PASSWORD = {"id": "Password-v0", "instruction": "Say the word."}
LAKE = {
    "id": "FrozenLake-v1",
    "instruction": "Reach G.",
    "kwargs": {"is_slippery": False, "desc": ["SFG"]},
    "actions": ["left", "down", "right", "up"],
}


def play(tmp_path, keys, *actions):
    replies = [*(plan(step(action, routine=False)) for action in actions), DONE]
    study = table(levels=["D0"], planner={"model": SCRIPT, "replies": replies})
    study["tasks"] = [{"env": "gymnasium", "seeds": [7], **keys}]
    end = jevloop.run_study_sync(study, tmp_path)
    if end.stopped_by:
        raise jevloop.UsageError(end.stopped_by)
    shown = [event["observation"] for event in studies.events(tmp_path) if "observation" in event]
    return studies.rows(tmp_path)[0], shown


@pytest.mark.parametrize("keys", [PASSWORD, LAKE], ids=["text", "ansi"])
def test_it_keeps_the_contract(keys):
    jevloop.check_environment_sync("gymnasium", **keys)


@pytest.mark.parametrize(
    ("keys", "actions", "reward"),
    [
        ({}, ["w7"], 1),
        ({}, ["no", "no", "w7"], 0),
        ({"kwargs": {"reward": 0.25}}, ["w7"], 0.25),
        ({"kwargs": {"reward": 20}}, ["w7"], 1),
        ({"kwargs": {"reward": 20}, "goal_return": 21}, ["w7"], 0),
        ({"kwargs": {"reward": -3}, "goal_return": -5}, ["w7"], 1),
        ({"kwargs": {"reward": -3}, "goal_return": -5}, ["no", "no"], 0),
        ({"kwargs": {"info": {"is_success": False}}}, ["w7"], 0),
    ],
)
def test_the_reward(tmp_path, keys, actions, reward):
    row, _ = play(tmp_path, PASSWORD | keys, *actions)
    assert (row["reason"], row["reward"]) == ("terminal", reward)


def test_a_dict_with_text_is_shown_with_the_commands_in_its_info(tmp_path):
    kwargs = {"as_dict": True, "info": {"admissible_commands": ["w7", "w8"]}}
    row, shown = play(tmp_path, PASSWORD | {"kwargs": kwargs}, "w9", "w7")
    assert shown[0] == "door: The word is w7.\ntries: 1\n\nValid actions: w7; w8"
    assert (row["invalid_actions"], row["reward"]) == (1, 1)


def test_discrete_actions_go_by_name_and_a_highlight_becomes_brackets(tmp_path):
    row, shown = play(tmp_path, LAKE, "right", "Right")
    assert shown[0] == "[S]FG\n\nValid actions: left; down; right; up"
    assert "S[F]G" in shown[1] and row["success"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (LAKE | {"id": "FrozenLak-v1"}, "Did you mean"),
        (LAKE | {"actions": ["left", "right"]}, "has 4 actions"),
        (PASSWORD | {"id": "CartPole-v1"}, "no text observations"),
        (PASSWORD | {"id": "Pendulum-v1"}, "takes Box actions"),
    ],
)
def test_what_cannot_be_played_says_why(tmp_path, keys, message):
    with pytest.raises(jevloop.UsageError, match=message):
        play(tmp_path, keys)
