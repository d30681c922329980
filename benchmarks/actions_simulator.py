"""Seeded fault schedules over the real engine, and planted bugs that they must catch.

python benchmarks/actions_simulator.py [--schedules 100000] [--scratch /dev/shm] [--postgres URL]
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from onceward.lab.simulator import BUGS, Simulation, planted, simulate

SCHEDULES_A_STORE = 2_000


def run(seeds: range, options: argparse.Namespace, *, stop_early: bool = False) -> Simulation:
    if options.postgres:
        return simulate(options.postgres, seeds, stop_early=stop_early)
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        return simulate(str(Path(folder, "store.db")), seeds, stop_early=stop_early)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scratch", help="a folder for the throwaway SQLite stores")
    parser.add_argument("--postgres", metavar="URL", help="use this throwaway database instead")
    options = parser.parse_args()

    seeds = range(options.first_seed, options.first_seed + options.schedules)
    happened, violations, started = Counter(), [], time.perf_counter()
    for start in range(0, len(seeds), SCHEDULES_A_STORE):
        result = run(seeds[start : start + SCHEDULES_A_STORE], options)
        happened.update(result.happened)
        violations += result.violations
        print(f"{start + result.schedules:,} schedules, {len(violations):,} violations", file=sys.stderr)
    print(
        f"{len(seeds):,} schedules in {time.perf_counter() - started:.0f} s: {len(violations):,} violations"
    )
    for violation in violations:
        print(f"  seed {violation.seed}: {violation.message}")
    for name, count in sorted(happened.items()):
        print(f"  {name}: {count:,}")

    missed = 0
    for bug in BUGS:
        with planted(bug):
            result = run(range(SCHEDULES_A_STORE), options, stop_early=True)
        missed += not result.violations
        verdict = result.violations[0].message if result.violations else "NOT CAUGHT"
        print(f"planted {bug}: after {result.schedules} schedules, {verdict}")
    return 1 if violations or missed else 0


if __name__ == "__main__":
    sys.exit(main())
