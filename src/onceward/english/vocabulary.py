"""What one memory's columns, values and rows are called."""

from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from typing import NamedTuple

from onceward.core.conditions import DATA_PREFIX
from onceward.core.events import DEFAULT_KIND, FACT_KIND
from onceward.core.filters import Filter
from onceward.core.values import Scalar, folded
from onceward.english import lexicon
from onceward.english.words import forms, singulars, stem
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.query.predicates import Compares, Matches, Predicate, all_of, condition
from onceward.query.relations import Relations
from onceward.query.roles import KEY_WORDS, Profile, words_in_name
from onceward.query.schema import Schema
from onceward.query.terms import TEXT, TIME, Term, label_of
from onceward.query.texts import Texts, as_lines

TOOL_CALLED = "data.tool_calls.function.name"
# A value is looked for in this many columns. Any other column must be named.
MOST_COLUMNS = 128
_VALUES_TO_SEARCH = 5_000
# What a chat message keeps in its data is no part of what people ask about.
_UNSPOKEN = ("data.tool_calls.", "data.content.")
_UNITS = {*lexicon.SECONDS_IN, *lexicon.UNITS, "bytes", "pct", "percent"} - {"day", "week", "month", "year"}


class Name(NamedTuple):
    """A column's name as words, without its `unit`."""

    path: str
    words: tuple[str, ...]
    unit: str = ""

    @property
    def noun(self) -> str | None:
        """What it is the key of: "order", for `order_id`."""
        return self.words[-2] if self.words[1:] and self.words[-1] in KEY_WORDS else None


class _Names:
    """The index of the columns' names. It follows the catalog, so a new column costs only itself."""

    def __init__(self) -> None:
        self.columns: set[str] = set()
        self.catalog_columns = 0
        self.first: list[Name] = []
        self.by_path: dict[str, Name] = {}
        self.by_spelling: dict[str, list[str]] = defaultdict(list)
        # For each column that was searched, how many of its values are in its lines, and those.
        self.lines: dict[str, tuple[int, str]] = {}
        self.by_stem: dict[str, list[Name]] = defaultdict(list)

    @property
    def nbytes(self) -> int:
        return 700 * len(self.columns) + sum(len(lines) for _, lines in self.lines.values())

    def add(self, column: str, path: str) -> None:
        """Adds the names of a column. `path` is the column itself, or the text or time that it became."""
        if column in self.columns or (column.startswith(_UNSPOKEN) and column != TOOL_CALLED):
            return
        self.columns.add(column)
        whole = words_in_name(label_of(column))
        words = (
            ("tool",) if path == TOOL_CALLED else words_in_name(column.rpartition(".")[2]) or whole or ("",)
        )
        unit = words[-1] if words[1:] and words[-1] in _UNITS else ""
        bare = tuple(word for word in words if word not in (unit, "of", "is", "in", "the", "num"))
        name = Name(path, bare or words, unit)
        self.by_path.setdefault(path, name)
        if len(self.first) < MOST_COLUMNS:
            self.first.append(name)
        for spelling in {whole, words, name.words}:
            self.by_spelling["".join(spelling)].append(path)
        for word in set(name.words):
            if len(self.by_stem[stem(word)]) < MOST_COLUMNS:
                self.by_stem[stem(word)].append(name)


class Vocabulary:
    """The vocabulary of one snapshot, under the caller's filter."""

    def __init__(self, snapshot: Snapshot, within: Filter) -> None:
        self.snapshot = snapshot
        self.schema = Schema(snapshot)
        self.relations = Relations(snapshot, within)
        self._profiles = {path: Profile(self.schema.type_of(path), "text", False) for path in (TEXT, TIME)}
        self._names = index = snapshot.index("names", _Names)
        catalog = snapshot.catalog
        with snapshot.updating():
            for column, part in snapshot.renamed.items():
                index.add(column, column if catalog.has_column(column) else TEXT if part == "text" else TIME)
            if index.catalog_columns < catalog.column_count:
                for column in catalog.column_names[index.catalog_columns :]:
                    index.add(column, column)
                index.catalog_columns = catalog.column_count
        self.kinds = [kind for kind in snapshot.column("kind").values[:3] if kind != FACT_KIND]
        self.names = [name for name in index.first if name.path != "kind" or self.kinds != [DEFAULT_KIND]]
        self.paths = [name.path for name in self.names if name.path not in (TEXT, TIME)]
        self.worded = [path for path in self.paths if self.profile(path).type.kind == "text"]
        self.written_lists = [path for path in self.worded if self.profile(path).separator]
        self.statuses = [path for path in self.paths if self.profile(path).is_http_status]
        numbers = self.with_role("measure")
        self.times = self.with_role("time")
        self.years = [path for path in numbers if self.profile(path).is_year]
        self.measures = [path for path in numbers if path not in self.years]
        self.has_data = any(path.startswith(DATA_PREFIX) and path != TOOL_CALLED for path in self.paths)

    def name(self, path: str) -> Name:
        return self._names.by_path.get(path) or Name(path, (path,))

    def named(self, spelling: str) -> list[str]:
        return self._names.by_spelling.get(spelling, [])

    def with_stem(self, word: str) -> list[Name]:
        return self._names.by_stem.get(stem(word), [])

    def with_role(self, *roles: str) -> list[str]:
        return [path for path in self.paths if self.profile(path).role in roles]

    def column(self, path: str) -> Column:
        return self.snapshot.column(DATA_PREFIX + TEXT if path == TEXT else path)

    def profile(self, path: str) -> Profile:
        if path not in self._profiles:
            self._profiles[path] = self.schema.profile(path)
        return self._profiles[path]

    def term(self, path: str) -> Term:
        return Term(path, self.profile(path).separator)

    def twins(self, path: str) -> list[str]:
        """The data columns that hold the same sort of value as this one, itself among them, in order."""
        alike = self.statuses if path in self.statuses else self.worded if path in self.worded else []
        alike = [other for other in alike if other.startswith(DATA_PREFIX) and path.startswith(DATA_PREFIX)]
        return [other for other in alike if other == path or self.relations.share_values(path, other)] or [
            path
        ]

    def direction(self, path: str) -> str | None:
        """Whether a column says where events come "from" or go "to"."""
        words = set(self.name(path).words)
        if words & lexicon.RECEIVERS or (self.profile(path).is_address and self.twins(path)[0] == path):
            return "to"
        return "from" if words & lexicon.SENDERS else None

    def values_like(self, phrase: str) -> Iterator[tuple[str, Scalar]]:
        """Each column and value that is spelt like the phrase, letter case and word breaks aside."""
        spellings = sorted({folded(phrase).replace(" ", joint) for joint in (" ", "-", "_", "")})
        for path, known in self._spellings:
            for spelling in filter(known.__contains__, spellings):
                yield from ((path, value) for value in self.column(path).spelt_like(spelling))

    @cached_property
    def _spellings(self) -> list[tuple[str, Container[str]]]:
        return [(path, self.column(path).spellings()) for path in self.worded]

    def members_like(self, phrase: str) -> Iterator[tuple[str, str]]:
        """Each column of lists that are written as text, and its member that is the phrase in any case."""
        wanted = folded(phrase)
        for path in (path for path in self.written_lists if wanted in self.lines(path)):
            cells, separator = self.column(path).values[:_VALUES_TO_SEARCH], self.profile(path).separator
            members = (m for cell in map(str, cells) if wanted in folded(cell) for m in cell.split(separator))
            yield from ((path, member) for member in dict.fromkeys(members) if folded(member) == wanted)

    def lines(self, path: str) -> str:
        """A column's first values in lower case, a line each, to search in."""
        if path == TEXT:
            return Texts.of(self.snapshot).lines
        values, (count, lines) = self.column(path).values, self._names.lines.get(path, (0, "\n"))
        if added := values[count:_VALUES_TO_SEARCH]:
            count, lines = self._names.lines[path] = count + len(added), lines + as_lines(map(str, added))
        return lines

    def family(self, noun: str) -> tuple[str, tuple[str, ...]]:
        """The word that the noun shares with names of subjects ("pump" for "pumps"), and those subjects."""
        for word in (word for word in reversed(forms(noun)) if word in self.lines("subject")):
            names = (name for name in map(str, self.column("subject").values) if word in name.casefold())
            if members := tuple(name for name in names if word in words_in_name(name)):
                return word, members
        return noun, ()

    @cached_property
    def speaker(self) -> str | None:
        """The column that marks the turns of a chat, if people talk here."""
        is_talk = "actor" in self.paths and ("thread" in self.paths or not self.has_data)
        column = "role" if "role" in self.paths else "actor" if is_talk else None
        return column if self.snapshot.column("kind").code(DEFAULT_KIND) is not None else None

    @cached_property
    def is_log(self) -> bool:
        """Whether it is mostly records, of which a count means something, and not what people wrote."""
        size, sources = self.snapshot.seq, self.snapshot.sources
        if self.speaker and 2 * len(self.column(self.speaker).rows) > size:
            return False
        return self.has_data or bool(sources) or Texts.of(self.snapshot).are_repetitive

    @cached_property
    def has_lines(self) -> bool:
        """Whether the texts are a log's lines, and not one column of a table."""
        is_plain_log = any(source.dated and not source.at for source in self.snapshot.sources)
        return is_plain_log or (not self.snapshot.sources and Texts.of(self.snapshot).are_repetitive)

    @cached_property
    def is_dated(self) -> bool:
        return all(source.dated for source in self.snapshot.sources)

    @cached_property
    def row_nouns(self) -> dict[str, tuple[str | None, Predicate | None]]:
        """What the rows are called, each noun with its key, and with a test if only some events are such."""
        nouns: dict[str, tuple[str | None, Predicate | None]] = {}
        sources, size = self.snapshot.sources, self.snapshot.seq
        names = [source.rows for source in sources]
        for source in (each for each in sources if each.rows and names.count(each.rows) == 1):
            bounds: list[Predicate] = [Matches(Filter(after_seq=source.first_seq - 1))]
            bounds.append(Compares(Term("seq"), "lte", source.last_seq))
            test = None if source[:2] == (1, size) else all_of(bounds)
            name = str(source.rows).lower().split()[-1]
            nouns |= dict.fromkeys(singulars(name) or [name], (None, test))
        keys = {str(self.name(path).noun): path for path in self.paths if self.profile(path).is_unique}
        if self.statuses and (self.named("method") or any(self.profile(p).is_address for p in self.worded)):
            keys |= {noun: self.statuses[0] for noun in lexicon.REQUESTS if not self.named(noun + "s")}
        for noun in keys.keys() - lexicon.ANY_ROW - {"None"}:
            is_everywhere = len(self.column(keys[noun]).rows) == size
            nouns[noun] = keys[noun], None if is_everywhere else condition(keys[noun], "exists", True)
        return nouns
