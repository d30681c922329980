"""Whether two rankings differ only between near ties, which is all that jitter in scores can do."""

import json
from collections.abc import Mapping
from typing import Any

from onceward.core.values import is_number
from onceward.runs.paths import Path, find, split

Ranking = dict[str, float]
_SCORE_KEYS = ("score", "similarity", "distance", "_score")
_ID_KEYS = ("id", "_id", "key")


def ranking_at(turn: Any, path: Path, scores: str | None) -> Ranking | None:
    """The scored list that is, or holds, the field at `path`. None if the trace has no scores for it."""
    for end in range(len(path), 0, -1):
        *parent, name = path[:end]
        items = next(find(turn, path[:end]), None)
        beside = [split(scores)] if scores else [(*parent, f"{name}_scores"), (*parent, "scores")]
        if isinstance(items, list) and items:
            ranking = _ranking(items, next((found for at in beside for found in find(turn, at)), None))
            if ranking is not None:
                return ranking
    return None


def _ranking(items: list[Any], beside: Any) -> Ranking | None:
    if all(map(is_number, items)) and items is beside:
        return {str(rank): score for rank, score in enumerate(items)}
    pairs = [_scored(item) for item in items]
    if all(score is None for _, score in pairs):
        if isinstance(beside, Mapping):
            pairs = [(name, beside.get(str(name))) for name, _ in pairs]
        elif isinstance(beside, list) and len(beside) == len(items):
            pairs = [(name, score) for (name, _), score in zip(pairs, beside, strict=True)]
    if not all(is_number(score) for _, score in pairs):
        return None
    return {json.dumps(name, sort_keys=True): score for name, score in pairs}


def _scored(item: Any) -> tuple[Any, Any]:
    if isinstance(item, list) and len(item) == 2 and is_number(item[1]):
        return item[0], item[1]
    if not isinstance(item, Mapping):
        return item, None
    rest = {key: value for key, value in item.items() if key not in (*_SCORE_KEYS, "rank")}
    name = next((item[key] for key in _ID_KEYS if key in item), rest)
    return name, next((item[key] for key in _SCORE_KEYS if key in item), None)


def only_near_ties(left: Ranking, right: Ranking, near_tie: float) -> bool:
    def near(one: float, other: float) -> bool:
        return abs(one - other) <= near_tie * max(1.0, abs(one), abs(other)) * (1 + 1e-9)

    if not left or not right:
        return left == right
    # An item that one run lacks must have been level with the last that this run kept.
    for ours, theirs in ((left, right), (right, left)):
        last = next(reversed(theirs.values()))
        if not all(near(score, theirs.get(name, last)) for name, score in ours.items()):
            return False
    return all(map(near, left.values(), right.values()))
