"""A small parser that finds every way in which a grammar accounts for all of a question's words.

A pattern is made of words, `(this | that)`, `[optional]`, `{symbol}` and `{symbol}*`. A match means
what its symbols mean, merged; two that disagree on a key do not merge, and so do not match.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onceward.context.words import Word
from onceward.core.filters import Condition, Contains

_MOST_MATCHES = 300


class TooManyReadings(Exception):
    """The words fit together in more ways than are worth listing."""


@dataclass(frozen=True, slots=True)
class Meaning:
    """A part of a reading: tests on events, named keys such as `op` or `field`, and reasons for doubt."""

    tests: tuple[Condition | Contains, ...] = ()
    keys: frozenset[tuple[str, Any]] = frozenset()
    doubts: tuple[str, ...] = ()

    def __getitem__(self, key: str) -> Any:
        return next((value for name, value in self.keys if name == key), None)

    def merged(self, other: "Meaning") -> "Meaning | None":
        if other is NOTHING or self is NOTHING:
            return self if other is NOTHING else other
        keys = self.keys | other.keys
        if len(dict(keys)) < len(keys):
            return None
        return Meaning(self.tests + other.tests, keys, self.doubts + other.doubts)

    def having(self, *tests: Condition | Contains, **keys: Any) -> "Meaning":
        """With these tests added and these keys set; None removes a key."""
        items = frozenset(item for item in (dict(self.keys) | keys).items() if item[1] is not None)
        return Meaning(self.tests + tests, items, self.doubts)

    def doubted(self, why: str) -> "Meaning":
        return Meaning(self.tests, self.keys, (*self.doubts, why))


NOTHING = Meaning()
Match = tuple[int, Meaning]
Step = Callable[[Meaning], Iterable[Meaning]]
Terminal = Callable[[int], Iterable[Match]]


class _Symbol(NamedTuple):
    name: str
    repeated: bool


class _Choice:
    """Its options are indexed by the words that they can start with, since most fail at their first."""

    def __init__(self, options: "list[list[_Node]]") -> None:
        self.options = options
        self.by_word: dict[str | None, list[list[_Node]]] = {}
        self.open: list[list[_Node]] = []
        for option in options:
            words = _first_words(option)
            for word in words or ():
                self.by_word.setdefault(word, []).append(option)
            if words is None:
                self.open.append(option)


_Node = str | _Symbol | _Choice


def _first_words(nodes: list[_Node]) -> set[str] | None:
    """The words that a match must start with one of; None if it can start with anything, or be empty."""
    if not nodes or isinstance(first := nodes[0], _Symbol):
        return None
    if isinstance(first, str):
        return {first}
    words = {word for word in first.by_word if word}
    for option in first.open:
        if (more := _first_words(option + nodes[1:])) is None:
            return None
        words |= more
    return words


class Rule:
    """A pattern, the keys that it sets, and a step that turns what it matched into what it means."""

    def __init__(
        self, pattern: str, step: Step | None = None, *, doubt: str | None = None, **keys: Any
    ) -> None:
        pieces = re.findall(r"\{\w+\}\*?|[][()|]|[^][()|\s]+", pattern)
        self.words = {piece for piece in pieces if piece[0] not in "[](){|"}
        self.choice = _choice(iter(pieces))
        self.needs: list[frozenset[str]] = []
        self.step = step
        self.meaning = Meaning((), frozenset(keys.items()), (doubt,) if doubt else ())


def _choice(pieces: Iterator[str]) -> _Choice:
    options: list[list[_Node]] = [[]]
    for piece in pieces:
        if piece in ")]":
            break
        if piece == "|":
            options.append([])
        elif piece in "([":
            inner = _choice(pieces)
            options[-1].append(_Choice([*inner.options, []]) if piece == "[" else inner)
        else:
            options[-1].append(_Symbol(piece.strip("{}*"), piece[-1] == "*") if piece[0] == "{" else piece)
    return _Choice(options)


Grammar = Mapping[str, Sequence[Rule]]
_Needs = list[frozenset[str]]


def prepared(grammar: Grammar) -> Grammar:
    """Tells each rule its `needs`: sets of words, each of which has a member in any match."""
    of_symbols: dict[str, _Needs] = {}

    def of_any(options: list[_Needs]) -> _Needs:
        if len(options) == 1:
            return options[0]
        return [frozenset().union(*(min(needs, key=len) for needs in options))] if all(options) else []

    def of(node: _Node) -> _Needs:
        if isinstance(node, str):
            return [frozenset([node])]
        if isinstance(node, _Choice):
            return of_any([[words for inner in option for words in of(inner)] for option in node.options])
        return [] if node.repeated or node.name not in grammar else of_symbol(node.name)

    def of_symbol(name: str) -> _Needs:
        if name not in of_symbols:
            of_symbols[name] = []  # what a rule that leads back here may count on
            for rule in grammar[name]:
                rule.needs = of(rule.choice)
            of_symbols[name] = of_any([rule.needs for rule in grammar[name]])
        return of_symbols[name]

    for name in grammar:
        of_symbol(name)
    return grammar


class Parser:
    def __init__(self, grammar: Grammar, terminals: Mapping[str, Terminal], words: Sequence[Word]) -> None:
        self._grammar = grammar
        self._terminals = terminals
        self._keys = [*(word.key for word in words), None]
        self._possible: dict[str, list[Rule]] = {}
        self._found: dict[tuple[str, int], list[Match]] = {}
        # The first word that no rule got past.
        self.furthest = 0

    def meanings(self, symbol: str) -> list[Meaning]:
        return [meaning for end, meaning in self._symbol(symbol, 0) if end == len(self._keys) - 1]

    def _symbol(self, name: str, start: int) -> list[Match]:
        if (name, start) not in self._found:
            if name in self._grammar:
                matches = [match for rule in self._rules(name) for match in self._rule(rule, start)]
            else:
                matches = list(self._terminals[name](start)) if self._keys[start] is not None else []
            self._found[name, start] = _distinct(matches)
        return self._found[name, start]

    def _rules(self, name: str) -> list[Rule]:
        """Most rules need a word that the question lacks, and are never tried."""
        if name not in self._possible:
            lacks = frozenset(self._keys).isdisjoint
            self._possible[name] = [rule for rule in self._grammar[name] if not any(map(lacks, rule.needs))]
        return self._possible[name]

    def _rule(self, rule: Rule, start: int) -> list[Match]:
        matches = self._either(rule.choice, (start, rule.meaning))
        if rule.step is None:
            return matches
        return [(end, result) for end, meaning in matches for result in rule.step(meaning)]

    def _either(self, choice: _Choice, match: Match) -> list[Match]:
        matches: list[Match] = []
        for option in choice.by_word.get(self._keys[match[0]], []) + choice.open:
            matches += self._sequence(option, [match]) if option else [match]
        return matches

    def _sequence(self, nodes: list[_Node], matches: list[Match]) -> list[Match]:
        for node in nodes:
            if isinstance(node, str):
                matches = [(end + 1, meaning) for end, meaning in matches if self._keys[end] == node]
            elif isinstance(node, _Choice):
                matches = [longer for match in matches for longer in self._either(node, match)]
            elif node.repeated:
                matches = self._repeated(node.name, matches)
            else:
                matches = self._followed_by(node.name, matches)
            if not matches:
                break
            self.furthest = max(self.furthest, matches[0][0])
        return matches

    def _followed_by(self, name: str, matches: list[Match]) -> list[Match]:
        if name in self._grammar and not self._rules(name):
            return []
        return _distinct(
            [
                (end, merged)
                for start, before in matches
                for end, after in self._symbol(name, start)
                if (merged := before.merged(after))
            ]
        )

    def _repeated(self, name: str, matches: list[Match]) -> list[Match]:
        longer = matches
        while longer := self._followed_by(name, longer):
            matches = _distinct(matches + longer)
        return matches


def _distinct(matches: list[Match]) -> list[Match]:
    """Without repeats, the longest first."""
    if len(matches) < 2:
        return matches
    if len(matches := list(dict.fromkeys(matches))) > _MOST_MATCHES:
        raise TooManyReadings
    return sorted(matches, key=lambda match: -match[0])
