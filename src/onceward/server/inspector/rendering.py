"""Templates. Whatever they print is escaped, and none of them marks stored text as safe."""

import operator
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from onceward.core.times import iso
from onceward.runs.reports import ranges
from onceward.server.inspector import wording

# Control characters, halves of characters, and the marks that would reorder what a person approves.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(template: str, /, **shown: Any) -> str:
    return _environment().get_template(f"{template}.html").render(shown)


def _visible(value: Any) -> Any:
    if isinstance(value, Markup):
        return value
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], str(value))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (
        *(wording.as_json, wording.as_text, wording.day, wording.dollars, wording.figure, wording.for_input),
        *(wording.period, wording.signal_groups, wording.tone, iso, ranges),
    )
    environment.filters.update({each.__name__: each for each in filters})
    environment.tests["holding"] = operator.contains
    environment.tests["rows"] = lambda value: (
        isinstance(value, list) and value and isinstance(value[0], tuple)
    )
    environment.globals.update(count=wording.count, word_diff=wording.word_diff)
    return environment
