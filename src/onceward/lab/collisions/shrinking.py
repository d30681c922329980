"""Cuts a pair down to the steps that its collision needs."""

from collections.abc import Callable

from onceward.lab.collisions.pairs import Pair


def shrink(pair: Pair, collides: Callable[[Pair], bool], attempts: int) -> tuple[Pair, bool]:
    """Removes ever shorter runs of shared steps. Also says whether no single one more could go."""
    shared = pair.before + pair.after

    def of(kept: list[int]) -> Pair:
        before = tuple(shared[n] for n in kept if n < len(pair.before))
        return Pair(before, pair.a, pair.b, tuple(shared[n] for n in kept[len(before) :]))

    kept = list(range(len(shared)))
    run = len(kept)
    while kept:
        start, size = 0, len(kept)
        while start < len(kept):
            if not attempts:
                return of(kept), False
            attempts -= 1
            fewer = kept[:start] + kept[start + run :]
            if collides(of(fewer)):
                kept = fewer
            else:
                start += run
        if run == 1 and len(kept) == size:
            break
        run = max(1, min(run, len(kept)) // 2)
    return of(kept), True
