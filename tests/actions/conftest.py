import pytest

from onceward.testing import FaultyService


@pytest.fixture
def service(clock):
    with FaultyService(clock=clock) as started:
        yield started
