"""Two runs side by side: in the inspector, or as one file that needs nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import unquote

from markupsafe import Markup

from onceward.core.errors import InvalidInput
from onceward.runs.comparison import ComparedTurn, Comparison, compare
from onceward.runs.own_traces import Line
from onceward.runs.policy import Policy
from onceward.server.inspector import charts
from onceward.server.inspector.rendering import render
from onceward.tracing.turn import Turn, is_ours


class Row(NamedTuple):
    """A turn and its two sides. A side is None if that run lacks the turn, or is another tool's."""

    compared: ComparedTurn
    a: Turn | None
    b: Turn | None

    @property
    def worst(self) -> str:
        kinds = {difference.kind for difference in self.compared.differences}
        return next(
            (kind for kind in ("hard", "unattributed", "drift", "tolerated") if kind in kinds), "same"
        )


@dataclass(frozen=True, slots=True)
class SideBySide:
    names: Sequence[str]
    comparison: Comparison
    rows: Sequence[Row]
    usages: Sequence[charts.Usage]


def side_by_side(
    a: Sequence[Line], b: Sequence[Line], names: Sequence[str], policy: Policy | None = None
) -> SideBySide:
    comparison = compare(a, b, policy)
    # Under a key of the user's own, a place in the comparison need not be a turn's number.
    ours = all(map(is_ours, (*a, *b))) and (policy is None or policy.key in (None, "turn"))
    left, right = ({turn.turn: turn for turn in map(Turn.parse, lines if ours else ())} for lines in (a, b))
    numbers = dict(enumerate(sorted(left | right), 1))
    differing = {turn.turn: turn for turn in comparison.by_turn}
    rows = [
        Row(
            differing.get(place, ComparedTurn(place, True, ())),
            left.get(numbers.get(place, -1)),
            right.get(numbers.get(place, -1)),
        )
        for place in range(1, comparison.turns + 1)
    ]
    both = [*left.values(), *right.values()]
    usages = [charts.usage(list(side.values()), scale_with=both) for side in (left, right) if ours]
    return SideBySide(names, comparison, rows, usages)


def as_document(view: SideBySide) -> str:
    """A page with its stylesheet inside. Its policy allows that stylesheet, and nothing else at all."""
    style = (files(__package__) / "static" / "style.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return render("comparison-file", view=view, style=Markup(style), style_hash=digest)


def run_named(name: str) -> tuple[str, str]:
    """The memory and the run in `MEMORY/RUN`, where each is percent-encoded."""
    memory, _, run = name.partition("/")
    if not memory or not run:
        raise InvalidInput("a run is named as MEMORY/RUN")
    return unquote(memory), unquote(run)
