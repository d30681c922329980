"""Templates. Whatever they print is escaped, and none of them marks stored text as safe."""

import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from onceward.core.conditions import leaves
from onceward.core.times import iso
from onceward.query.column_types import as_text
from onceward.runs.reports import ranges
from onceward.server.inspector import formatting
from onceward.server.inspector.endpoints.timeline import TESTS, column_test
from onceward.views.state.extracted import AUTHORITIES

# Control characters, halves of characters, and all that Unicode lets a font draw as nothing.
_UNSEEN = (
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# Emoji, Persian and the scripts of India need a selector or a joiner after a visible character of their own.
_OWN = f"(?!{_UNSEEN})[^\x00-\u05ff\\s]"
_NEEDED_OR_UNSEEN = re.compile(f"({_OWN}[\ufe0e\ufe0f]?(?:[\u200c\u200d](?={_OWN}))?)|{_UNSEEN}")


def render(template: str, /, **shown: Any) -> str:
    return _environment().get_template(f"{template}.html").render(shown)


def _visible(value: Any) -> Any:
    if isinstance(value, Markup):
        return value
    return _NEEDED_OR_UNSEEN.sub(lambda found: found[1] or ascii(found[0])[1:-1], str(value))


def verbatim(value: object) -> Markup:
    """Escaped, with nothing spelt out: a form must send back just what it was given."""
    return escape(value)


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
    filters: list[Callable[..., Any]] = [
        formatting.as_json,
        formatting.as_text,
        formatting.day,
        formatting.days_until,
        formatting.dollars,
        formatting.filter_in_address,
        formatting.figure,
        formatting.for_input,
        formatting.local_times,
        formatting.period,
        formatting.readable,
        formatting.signal_groups,
        formatting.tone,
        iso,
        ranges,
        verbatim,
    ]
    environment.filters.update({each.__name__: each for each in filters})
    environment.filters["as_filter"] = as_text
    environment.tests["holding"] = operator.contains
    environment.globals.update(
        count=formatting.count,
        word_diff=formatting.word_diff,
        leaves=leaves,
        column_test=column_test,
        TESTS=TESTS,
        EXTRACTED=AUTHORITIES,
    )
    return environment
