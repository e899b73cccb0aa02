import pytest

from tests.support.own_parts import GATES, Gate


@pytest.fixture
def gate():
    """Holds every episode of Counter whose goal is 9."""
    GATES["to-9"] = gate = Gate()
    yield gate
    gate.opened.set()
    del GATES["to-9"]
