import pytest

import onceward
from onceward import tasks
from tests.support.tasks import ByNumber


@pytest.fixture
def solver(sqlite_url):
    with onceward.open(sqlite_url, embedder=ByNumber()) as store:
        yield store.memory("solver")


@pytest.fixture
def solve(solver):
    """Runs tasks under these settings, and returns the exported rows."""

    def run(listed, model, *, limit=None, validation=(), continue_from=(), name="r", **settings):
        more = {"limit": limit, "validation": validation, "continue_from": continue_from}
        tasks.solve(solver, listed, model, tasks.Settings(**settings), run=name, **more)
        return list(tasks.export(solver, name))

    return run
