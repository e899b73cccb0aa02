import pytest

from jevloop.envs.contract import check_contract
from jevloop.study.study import Study
from tests.support.studies import table

pytestmark = pytest.mark.anyio


def environment(**tasks):
    return Study(table(tasks=[tasks])).worlds[0].environment


@pytest.mark.parametrize(
    "tasks",
    [
        {"env": "frozenlake"},
        {"env": "frozenlake", "map": ["SFFFG"]},
        {"env": "frozenlake", "slippery": True},
        {"env": "sokoban"},
        {"env": "sokoban", "boxes": 2},
    ],
    ids=str,
)
async def test_the_games_keep_the_contract(tasks):
    await check_contract(environment(**tasks))
