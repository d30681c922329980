"""The SQL type that holds a column's JSON values, and each value's form in that type."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any, Literal

import orjson

from onceward.core.conditions import leaves
from onceward.core.time_spellings import CERTAIN, NO_YEAR, ORDERS, read_spelling
from onceward.core.values import Scalar, composed
from onceward.query.quoting import identifier, unused_name

Kind = Literal["boolean", "integer", "decimal", "double", "date", "time", "text", "json", "list", "struct"]
# Among numbers or times, these stand for no value.
BLANKS = frozenset(("", "-", "n/a", "na", "#n/a", "nan", "null", "none"))
MOST_MEMBERS = 200

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.([0-9]{1,18}))?")
# "1.2.10" could be read as a date, and is far likelier a version.
_DATE_LIKE = re.compile(r"(?=.*\d)(?=.*(?:\d{4}[-/.]\d|\d[-/.]\d{4}|\d/\d\d?/\d|[A-Za-z]{3}|\d:\d\d))")
_NUMERAL = re.compile(r"\s*[-+]?(?:[0-9_.]*[0-9]\.?(?:e[-+]?[0-9]+)?|inf|infinity)\s*", re.IGNORECASE)
_MOST_DECIMALS = 9
_TEXTS_TO_WEIGH = 500
_NAMES = {"date": "DATE", "time": "TIMESTAMPTZ", "text": "VARCHAR", "json": "JSON", "double": "DOUBLE"}


@dataclass(frozen=True, slots=True)
class Member:
    """A struct's field: its key in the JSON, and its name in SQL."""

    key: str
    name: str
    type: "Type"


@dataclass(frozen=True, slots=True)
class Type:
    """A SQL type, with what it took to fit the stored values into it.

    A `mixed` column has values of several types, and holds them all as text. One that is `parsed` has
    text that is read as numbers, or as times in the day, month and year `order` given. One with `blanks`
    has text such as "n/a", which is NULL, and one with `numerals` has text that a cast makes a number of.
    """

    kind: Kind
    scale: int = 0
    wide: bool = False
    item: "Type | None" = None
    members: tuple[Member, ...] = ()
    mixed: bool = False
    parsed: bool = False
    order: str = CERTAIN
    blanks: bool = False
    numerals: bool = False

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "decimal", "double")

    @property
    def is_time(self) -> bool:
        return self.kind in ("date", "time")

    def __str__(self) -> str:
        match self.kind:
            case "boolean":
                return "BOOLEAN"
            case "integer":
                return "HUGEINT" if self.wide else "BIGINT"
            case "decimal":
                return f"DECIMAL({38 if self.wide else 18},{self.scale})"
            case "list":
                return f"{self.item}[]"
            case "struct":
                return f"STRUCT({', '.join(f'{identifier(m.name)} {m.type}' for m in self.members)})"
        return _NAMES[self.kind]

    def leaves(self) -> "Iterable[Type]":
        """The plain types inside it."""
        inner = [self.item] if self.item else [member.type for member in self.members]
        return [leaf for each in inner for leaf in each.leaves()] if inner else [self]

    def convert(self, value: Any, zone: tzinfo) -> Any:
        """A stored value as JSON that DuckDB casts to this type without loss."""
        if value is None or (self.blanks and isinstance(value, str) and value.lower() in BLANKS):
            return None
        if self.item:
            return [self.item.convert(each, zone) for each in (value if isinstance(value, list) else [value])]
        match self.kind:
            case "struct":
                return {m.name: m.type.convert(value.get(m.key), zone) for m in self.members}
            case "text":
                return as_text(value)
            case "integer":
                return value if type(value) is int else f"{Decimal(str(value)):.0f}"
            case "decimal":
                return value if type(value) is int else f"{Decimal(str(value)):f}"
            case "date":
                return self.moment(value, zone).date().isoformat()
            case "time":
                return self.moment(value, zone).isoformat()
        return value

    def moment(self, text: str, zone: tzinfo) -> datetime:
        readings = read_spelling(text, zone)
        moment = readings.get(CERTAIN) or readings[self.order]
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)


TEXT, TIME, INTEGER, JSON = Type("text"), Type("time"), Type("integer"), Type("json")


def as_text(value: Any) -> str:
    """A value as a column of text holds it. As in JSON, 1.0 is 1."""
    if isinstance(value, str):
        return composed(value)
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return orjson.dumps(int(value) if is_whole else value).decode()


class Survey:
    """Works out the type of a column of plain values as they arrive. Each distinct value is needed once."""

    def __init__(self, *, parse_text: bool = True) -> None:
        self._truths = self._numbers = self._blanks = self._numerals = False
        self._texts = 0
        self._texts_like_numbers = 0
        self._all_numbers = parse_text
        self._orders = set(ORDERS if parse_text else ())
        self._disputes: set[frozenset[str]] = set()
        self._has_clock = False
        self._scale = 0
        self._largest: float = 0
        self._scales_written: set[int] = set()
        self._scale_of_padded = 0

    def add(self, values: Iterable[Scalar]) -> None:
        for value in values:
            if isinstance(value, str):
                self._numerals = self._numerals or (len(value) < 60 and bool(_NUMERAL.fullmatch(value)))
                if self._all_numbers or self._orders or self._texts < _TEXTS_TO_WEIGH:
                    self._add_text(value)
            elif isinstance(value, bool):
                self._truths = True
            else:
                self._numbers = True
                self._add_number(value)

    def _add_number(self, number: float) -> None:
        self._largest = max(self._largest, abs(number))
        while self._scale <= _MOST_DECIMALS and round(number, self._scale) != number:
            self._scale += 1

    def _add_text(self, text: str) -> None:
        if text.lower() in BLANKS:
            self._blanks = True
            return
        self._texts += 1
        if not (number := _NUMBER.fullmatch(text)):
            self._all_numbers = False
            if self._orders:
                self._add_time(text)
            return
        self._texts_like_numbers += 1
        self._orders.clear()
        self._largest = max(self._largest, abs(float(text)))
        if decimals := number[1]:
            self._scale = max(self._scale, len(decimals))
            self._scales_written.add(len(decimals))
            if decimals.endswith("0"):
                self._scale_of_padded = max(self._scale_of_padded, len(decimals))

    def _add_time(self, text: str) -> None:
        readings = read_spelling(text, UTC) if len(text) < 60 and _DATE_LIKE.match(text) else {}
        readings = {order: moment for order, moment in readings.items() if moment.year != NO_YEAR}
        self._has_clock |= ":" in text or any(m.hour or m.minute for m in readings.values())
        if CERTAIN not in readings:
            self._orders &= readings.keys()
            pairs = ((a, b) for a in self._orders for b in self._orders)
            self._disputes.update(frozenset(pair) for pair in pairs if readings[pair[0]] != readings[pair[1]])

    @property
    def type(self) -> Type:
        has_numbers = self._numbers or self._texts_like_numbers > 0
        # 3.10 beside 3.9 is a version.
        are_versions = self._scale_of_padded > min(self._scales_written, default=_MOST_DECIMALS)
        if has_numbers and not self._truths and (not self._texts or (self._all_numbers and not are_versions)):
            parsed = self._texts > 0
            return replace(self._number_type(), parsed=parsed, numerals=parsed, blanks=self._blanks)
        if self._truths and not self._numbers and not self._texts:
            return Type("boolean", blanks=self._blanks)
        is_only_text = not self._truths and not self._numbers
        in_dispute = any(pair <= self._orders for pair in self._disputes)
        if is_only_text and self._texts and self._orders and not in_dispute:
            kind: Kind = "time" if self._has_clock else "date"
            return Type(kind, parsed=True, order=max(self._orders), blanks=self._blanks)
        mixed = not is_only_text or 2 * self._texts_like_numbers > self._texts
        return Type("text", mixed=mixed, numerals=mixed and self._numerals)

    def _number_type(self) -> Type:
        if self._scale > _MOST_DECIMALS or self._largest >= 1e28:
            return Type("double")
        if not self._scale:
            return Type("integer", wide=self._largest >= 2**63)
        # DuckDB multiplies narrow decimals within 18 digits, so they must leave room for a product.
        return Type("decimal", self._scale, wide=self._largest * 10**self._scale >= 1e8 or self._scale > 4)


def struct_of(members: Mapping[str, Type]) -> Type:
    """A struct, unless it has no keys or so many that they are data rather than names."""
    if not 0 < len(members) <= MOST_MEMBERS:
        return JSON
    taken: set[str] = set()
    return Type(
        "struct", members=tuple(Member(key, unused_name(key, taken), t) for key, t in members.items())
    )


def type_of_values(values: Iterable[Any], survey: Callable[[], Survey] = Survey) -> Type:
    """The type of a few JSON values of any shape. Values of several shapes are held as text."""
    present = [value for value in values if value is not None]
    shapes = {type(value) if isinstance(value, list | dict) else None for value in present}
    if len(shapes) > 1:
        return Type("text", mixed=True)
    if shapes == {list}:
        return Type("list", item=type_of_values((item for value in present for item in value), survey))
    if shapes == {dict}:
        keys = list(dict.fromkeys(key for value in present for key in value))[: MOST_MEMBERS + 1]
        return struct_of({key: type_of_values((v.get(key) for v in present), survey) for key in keys})
    found = survey()
    found.add(value for _, value in leaves("", present))
    return found.type
