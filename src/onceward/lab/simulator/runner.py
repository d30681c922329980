"""Runs many schedules on one store."""

import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from onceward.lab.simulator.oracle import Broken
from onceward.lab.simulator.world import SimulatedClock, World
from onceward.store import open


@dataclass(frozen=True, slots=True)
class Violation:
    """The seed alone repeats it."""

    seed: int
    promise: str
    message: str


@dataclass(frozen=True, slots=True)
class Simulation:
    """What a run of many schedules found.

    `happened` counts the faults and other moves that the schedules held.
    """

    schedules: int
    violations: tuple[Violation, ...]
    happened: Mapping[str, int]


def simulate(url: str, seeds: Iterable[int], *, stop_early: bool = False) -> Simulation:
    """Each schedule leaves a memory of its own behind, so give it a throwaway store."""
    clock, run = SimulatedClock(), uuid.uuid4().hex
    counts: Counter[str] = Counter()
    violations: list[Violation] = []
    schedules = 0
    with open(url, embedder=None, clock=clock) as store:
        for seed in seeds:
            schedules += 1
            clock.now = SimulatedClock().now
            try:
                World(store.memory(f"simulation-{run}-{schedules}"), clock, seed, counts).run()
            except Broken as broken:
                violations.append(Violation(seed, broken.promise, str(broken)))
                if stop_early:
                    break
    return Simulation(schedules, tuple(violations), dict(sorted(counts.items())))
