"""Numbers in a question, and the fields that their units can belong to."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from onceward.context import lexicon
from onceward.context.lexicon import is_named, last_word
from onceward.context.parsing import NOTHING, Match
from onceward.context.vocabulary import Vocabulary
from onceward.context.words import Word
from onceward.core.filters import Condition
from onceward.core.numbers import CARDINAL, cardinal

NUMBER = re.compile(r"-?(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,18})(?:\.[0-9]{1,18})?")
_AMOUNT = re.compile(rf"(?P<currency>[$\u20ac\u00a3])?(?P<number>{NUMBER.pattern})(?P<unit>[a-z]+|%|\u00b0)?")
_IN_WORDS = re.compile(CARDINAL)
_STATUS_CLASS = re.compile("([1-5])xx(s?)")
_CURRENCIES = {"$": "usd", "dollars": "usd", "\u20ac": "eur", "euros": "eur", "\u00a3": "gbp"}
_OTHER_MONEY = ("usd", "eur", "gbp", "cents", "pence", "minor", "k", "thousands", "millions")


def _plain(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 else float(number)


class Amounts:
    """Symbols of the grammar, as those of `Terminals` are."""

    def __init__(self, words: Sequence[Word], vocabulary: Vocabulary) -> None:
        self._words = words
        self._vocabulary = vocabulary

    def number(self, start: int) -> Iterator[Match]:
        word = self._words[start].key
        if NUMBER.fullmatch(word):
            digits = word.replace(",", "")
            yield start + 1, NOTHING.having(operand=float(digits) if "." in digits else int(digits))
        elif _IN_WORDS.fullmatch(word) or word == "zero":
            yield start + 1, NOTHING.having(operand=0 if word == "zero" else cardinal(word))

    def amount(self, start: int) -> Iterator[Match]:
        """A number with a unit, for each field that is known to be in such a unit."""
        word = self._words[start].key
        if match := _AMOUNT.fullmatch(word):
            number, unit = Fraction(match["number"].replace(",", "")), match["currency"] or match["unit"]
            if match["currency"] and match["unit"]:
                return
        elif _IN_WORDS.fullmatch(word) or word in ("a", "an"):
            number, unit = Fraction(cardinal(word)), None
        else:
            return
        end = start + 1
        if not unit and end < len(self._words):
            unit, end = self._words[end].key, end + 1
        for column in self._vocabulary.columns:
            if unit and (scale := self._scale(unit, column)) and self._vocabulary.holds_numbers(column):
                yield end, NOTHING.having(column=column, operand=_plain(number * scale))

    def _scale(self, unit: str, column: str) -> Fraction | None:
        """What one of the unit is in the field's own."""
        if unit in lexicon.SECONDS_IN:
            own = lexicon.SECONDS_IN.get(last_word(column)) if self._vocabulary.has_unit(column) else None
            return Fraction(lexicon.SECONDS_IN[unit]) / Fraction(own) if own else None
        if unit in _CURRENCIES:
            others = [name for name in _OTHER_MONEY if name != _CURRENCIES[unit]]
            mixed = is_named(column, others) or self._vocabulary.columns_named("currency")
            fits = is_named(column, lexicon.MONEY) and not mixed
        elif unit in ("%", "percent"):
            numbers = self._vocabulary.columns[column].numbers()
            fits = is_named(column, lexicon.PERCENTAGES) and bool(1 < np.nanmax(numbers, initial=0) <= 100)
        elif unit in ("degrees", "\u00b0"):
            fits = is_named(column, ("temp", "temperature"))
        else:
            fits = unit == "bytes" == last_word(column)
        return Fraction(1) if fits else None

    def slowest(self, start: int) -> Iterator[Match]:
        if op := {"slowest": "max", "fastest": "min", "quickest": "min"}.get(self._words[start].key):
            for column in self._vocabulary.columns:
                if lexicon.without_unit(column) in lexicon.DURATIONS and self._vocabulary.holds_numbers(
                    column
                ):
                    yield start + 1, NOTHING.having(op=op, field=column)

    def status_class(self, start: int) -> Iterator[Match]:
        """Such as "5xx"."""
        if match := _STATUS_CLASS.fullmatch(self._words[start].key):
            low = 100 * int(match[1])
            for column in self._vocabulary.http_statuses:
                tests = Condition(column, "gte", low), Condition(column, "lt", low + 100)
                yield start + 1, NOTHING.having(*tests, many=bool(match[2]) or None)
