"""What a reading can measure, group by, compare or show."""

from dataclasses import dataclass

from onceward.core.conditions import DATA_PREFIX, column_named
from onceward.core.queries import BUCKETS
from onceward.query.quoting import literal
from onceward.query.result_parts import OWN_PARTS
from onceward.query.translation import Translator, bucket_sql

TEXT, TIME = "text", "ts"


def label_of(path: str) -> str:
    return "time" if path == TIME else path.removeprefix(DATA_PREFIX)


@dataclass(frozen=True, slots=True)
class Term:
    """A column, by its path. With `separator`, its text is a list, and the term is each member."""

    path: str
    separator: str | None = None

    @property
    def typed(self) -> str | None:
        """What a typed query calls it, if one can."""
        if self.separator or self.path == TIME:
            return None
        short = self.path.removeprefix(DATA_PREFIX)
        is_plain = short not in (*BUCKETS, *OWN_PARTS) and column_named(short) == self.path
        return short if is_plain else self.path

    def sql(self, translator: Translator) -> str:
        if self.path in (TEXT, TIME):
            return self.path
        values = translator.values(self.path).sql
        return f"string_split({values}, {literal(self.separator)})" if self.separator else values

    def is_list(self, translator: Translator) -> bool:
        return bool(self.separator) or translator.schema.is_in_list(self.path)

    def __str__(self) -> str:
        return label_of(self.path)


@dataclass(frozen=True, slots=True, kw_only=True)
class Bucket(Term):
    """The hour, day, week, month or year of a time."""

    unit: str

    @property
    def typed(self) -> str | None:
        return self.unit if self.path == TIME else None

    def sql(self, translator: Translator) -> str:
        return bucket_sql(self.unit, Term(self.path).sql(translator))

    def __str__(self) -> str:
        return self.unit if self.path == TIME else f"{self.unit} of {label_of(self.path)}"


@dataclass(frozen=True, slots=True)
class Derived(Term):
    """A term that only SQL can work out."""

    @property
    def typed(self) -> None:
        return None


@dataclass(frozen=True, slots=True, kw_only=True)
class Cycle(Derived):
    """A time's "weekday", "hour" of the day, "month" of the year, or time on the "clock"."""

    unit: str

    def sql(self, translator: Translator) -> str:
        time = Term(self.path).sql(translator)
        if self.unit == "clock":
            return f"{time}::timestamp::time"
        function = {"weekday": "dayname", "month": "monthname", "hour": "hour"}[self.unit]
        return f"{function}({time})"

    def __str__(self) -> str:
        names = {"hour": "hour of the day", "month": "month of the year", "clock": "time of day"}
        return names.get(self.unit, self.unit)


@dataclass(frozen=True, slots=True)
class Duration(Derived):
    """The time from an event to a later time in its data."""

    def sql(self, translator: Translator) -> str:
        return f"({Term(self.path).sql(translator)} - ts)"

    def __str__(self) -> str:
        return f"time until {label_of(self.path)}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Product(Derived):
    """A price times a quantity."""

    factor: str

    def sql(self, translator: Translator) -> str:
        return f"{Term(self.path).sql(translator)} * {Term(self.factor).sql(translator)}"

    def __str__(self) -> str:
        return f"{label_of(self.path)} times {label_of(self.factor)}"
