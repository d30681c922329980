"""A sweep as an SVG picture: a column for each setting, a row for each family of questions."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from onceward.lab.canyon.exam import COLUMNS
from onceward.lab.canyon.interventions import Point

_COLOURS = {"right": "#2a6fb0", "wrong": "#e8833a", "abstained": "#e4e6ea"}
_TITLES = {
    "window": "width",
    "slots": "slots, times",
    "k": "k",
    "commit_filter": "commit filter",
    "counter": "counter",
}
_LEFT, _TOP = 84, 96
_STEP, _BAR, _GAP = 42, 34, 26
_ROW, _HEIGHT = 84, 62


def as_svg(points: Sequence[Point]) -> str:
    shapes, x = [*_legend(), *_row_names()], _LEFT
    for intervention, group in groupby(points, lambda point: point.intervention):
        panel = list(group)
        middle = x + (len(panel) * _STEP - _STEP + _BAR) / 2
        shapes.append(_text(middle, _TOP - 44, panel[0].score.mechanism, weight="bold"))
        shapes.append(_text(middle, _TOP - 28, _TITLES[intervention]))
        for point in panel:
            shapes.extend(_column(point, x))
            x += _STEP
        x += _GAP
    width, height = x - _GAP + 12, _TOP + len(COLUMNS) * _ROW + 24
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            f'height="{height}" font-family="sans-serif" font-size="12" role="img">',
            "<title>Answers in each family of questions, under each intervention</title>",
            f'<rect width="{width}" height="{height}" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _legend() -> Iterator[str]:
    yield _text(_LEFT, 24, "Share of answers; the figure is the percentage right", anchor="start")
    for place, (verdict, colour) in enumerate(_COLOURS.items()):
        yield _box(640 + place * 76, 14, 12, 12, colour)
        yield _text(657 + place * 76, 24, verdict, anchor="start")


def _row_names() -> Iterator[str]:
    for row, family in enumerate(COLUMNS):
        yield _text(_LEFT - 12, _TOP + row * _ROW + _HEIGHT / 2 + 4, family, anchor="end", weight="bold")
    yield _text(_LEFT - 12, _TOP + len(COLUMNS) * _ROW + 10, "kB kept", anchor="end")


def _column(point: Point, x: float) -> Iterator[str]:
    middle = x + _BAR / 2
    yield _text(middle, _TOP - 8, point.label)
    for row, family in enumerate(COLUMNS):
        y = bottom = float(_TOP + row * _ROW + _HEIGHT)
        for verdict, colour in _COLOURS.items():
            if height := _HEIGHT * (getattr(point.score, verdict)[family] or 0) / 100:
                y -= height
                yield _box(x, y, _BAR, height, colour)
        right = point.score.right[family]
        yield _text(middle, bottom + 13, "-" if right is None else f"{right:g}", size=11)
    yield _text(middle, _TOP + len(COLUMNS) * _ROW + 10, f"{point.score.bytes_kept / 1000:,.0f}", size=11)


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:.1f}" width="{width:g}" height="{height:.1f}" fill="{colour}"/>'


def _text(
    x: float, y: float, text: str, *, anchor: str = "middle", weight: str = "normal", size: int = 12
) -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}" font-size="{size}" fill="#222"'
    return f'<text x="{x:g}" y="{y:g}" {style}>{text}</text>'
