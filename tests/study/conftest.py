import pytest

from tests.support import corridor


@pytest.fixture
def hooks():
    yield corridor.HOOKS
    corridor.HOOKS.clear()
    corridor.OPEN_SESSIONS.clear()
