import pytest

from cwcc.paper.theory.model import Problem
from cwcc.tasks.anchor import Anchor


@pytest.fixture(scope="session")
def tiny():
    """3 keys and 6 training pairs in 5 dimensions: small enough to integrate every weight."""
    return Problem.draw(Anchor(keys=3, anchors=3), dim=5, seed=1)


@pytest.fixture(scope="session")
def small():
    return Problem.draw(Anchor(keys=4, anchors=4), dim=16, seed=0)
