"""Links for the words that have no sure one: inside names, values and texts, and by meaning."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from onceward.english import lexicon
from onceward.english.lexicon import FUNCTION_WORDS
from onceward.english.links import Cue, Filler, Noun, Number, Rows, Test, Verb
from onceward.english.sentence import Sentence
from onceward.english.signals import IMPLIED, Signal
from onceward.english.vocabulary import Name, Vocabulary
from onceward.english.words import forms, looks_like_a_code, singulars, stem
from onceward.models.embedding import Embedder, Vectors, unit_vectors
from onceward.query.predicates import Compares, condition, containing
from onceward.query.roles import words_in_name
from onceward.query.terms import TEXT, TIME, Duration, Product, Term

# For a word: the columns, or a column and its value, that are near it in meaning, each with their cosine.
Near = Mapping[str, Sequence[tuple[str, str | None, float]]]

# What is embedded, its column, and the value if it is one.
_Label = tuple[str, str, str | None]

_VALUES_A_COLUMN = 30
_MOST_LABELS = 400
_LEAST_COSINE_OF_COLUMN, _LEAST_COSINE_OF_VALUE = 0.42, 0.6
_PLACES_TO_TRY = 50


class _Vectors(dict[str, Vectors]):
    """An index, since it holds names and values that may be forgotten."""

    @property
    def nbytes(self) -> int:
        return 2_000 * len(self)


class Meanings:
    """Words to look up by meaning. It is made inside a snapshot and used outside, where a model may run."""

    def __init__(self, vocabulary: Vocabulary, words: Sequence[str]) -> None:
        self._words = words
        self._vectors = vocabulary.snapshot.index("label-vectors", _Vectors)
        labels: list[_Label] = [(" ".join(name.words), name.path, None) for name in vocabulary.names]
        for path in vocabulary.with_role("category", "status"):
            if len(values := vocabulary.column(path).values) <= _VALUES_A_COLUMN:
                labels += [(v.lower(), path, v) for v in values if isinstance(v, str) and 2 < len(v) < 40]
        self._labels = [label for label in labels if label[1] != TIME and label[0] != TEXT][:_MOST_LABELS]

    def near(self, embedder: Embedder) -> Near:
        """Raises `ModelUnavailable` if the embedder fails."""
        texts = dict.fromkeys((*self._words, *(text for text, _, _ in self._labels)))
        known = {text: vector for text in texts if (vector := self._vectors.get(text)) is not None}
        if lacking := [text for text in texts if text not in known]:
            known |= zip(lacking, unit_vectors(embedder, lacking, "query"), strict=True)
            if len(self._vectors) > 5 * _MOST_LABELS:
                self._vectors.clear()
            self._vectors.update(known)
        vectors = np.array([known[text] for text, _, _ in self._labels])
        near: dict[str, list[tuple[str, str | None, float]]] = {word: [] for word in self._words}
        if self._labels:
            for word in near:
                cosines = vectors @ known[word]
                for place in np.argsort(-cosines)[:2]:
                    _, path, value = self._labels[int(place)]
                    if cosines[place] >= (_LEAST_COSINE_OF_VALUE if value else _LEAST_COSINE_OF_COLUMN):
                        near[word].append((path, value, float(cosines[place])))
        return near


def measures_for(word: str, vocabulary: Vocabulary) -> list[Term]:
    """The terms that a word such as "long" or "revenue" points towards."""

    def named(words: frozenset[str]) -> list[str]:
        return [name.path for name in vocabulary.names if not words.isdisjoint((*name.words, name.unit))]

    meant = lexicon.RELATED.get(word) or lexicon.SYNONYMS.get(word) or frozenset()
    terms = [vocabulary.term(path) for path in named(meant) if path != TIME]
    if "duration" in meant:
        terms = [term for term in terms if term.path in vocabulary.measures]
        terms += map(Duration, vocabulary.times)
    if "gross" in meant and word not in ("cost", "costs"):
        prices = [path for path in named(frozenset(["price"])) if path in vocabulary.measures]
        counts = [path for path in named(lexicon.RELATED["sold"]) if path in vocabulary.measures]
        terms[:0] = [Product(price, factor=count) for price in prices[:1] for count in counts[:1]]
    return terms


def link_guesses(sentence: Sentence, vocabulary: Vocabulary, near: Near) -> None:
    unknown = set(sentence.unlinked())
    # These have a sure link that may have no part in the question, as "hit" has none in "hit Alaska".
    unsure = set(sentence.unlinked(Verb, Filler, Rows, Number))
    for start, key in enumerate(sentence.keys):
        if not key or key in FUNCTION_WORDS or key in lexicon.MINOR_WORDS:
            continue
        runs = [run for run in sentence.runs[start][:6] if sentence.keys[run[0] - 1] not in FUNCTION_WORDS]
        _in_names(sentence, vocabulary, start, [run for run in runs if unsure & set(range(start, run[0]))])
        _in_texts(sentence, vocabulary, start, [run for run in runs if unknown & set(range(start, run[0]))])
        if start in unknown:
            _as_opposite(sentence, vocabulary, start)
            _as_degree(sentence, start)
        if start in unsure:
            _by_meaning(sentence, vocabulary, start, near)


def _in_names(sentence: Sentence, vocabulary: Vocabulary, start: int, runs: list[tuple[int, str]]) -> None:
    for end, phrase in runs:
        words = [word for word in words_in_name(phrase) if word not in FUNCTION_WORDS]
        if 0 < len(words) < 5:
            for name in vocabulary.names:
                if lacking := _lacking(words, name):
                    signal, plural = Signal("partial_name", lacking), bool(singulars(words[-1]))
                    sentence.add(Noun(vocabulary.term(name.path), plural=plural), start, end, signal)
                    if name.path in vocabulary.times:
                        sentence.add(Noun(Duration(name.path)), start, end, signal, IMPLIED)


def _lacking(words: Sequence[str], name: Name) -> float:
    """How much of a name the words leave unsaid; 0 if one of them is not in it."""
    if not all(any(_is_like(word, other) for other in (*name.words, name.unit)) for word in words):
        return 0
    unsaid = sum(not any(_is_like(word, other) for word in words) for other in name.words)
    return 0.2 + 0.8 * unsaid / len(name.words)


def _is_like(word: str, other: str) -> bool:
    """Whether a question's word is a word of a name: by its stem, or as its long form, as "dest" has one."""
    short, long = sorted((stem(word), stem(other)), key=len)
    is_shortened = len(other) > 2 and word.startswith(other)
    return short == long or (len(short) > 3 and long.startswith(short)) or is_shortened


def _as_degree(sentence: Sentence, start: int) -> None:
    """An adjective that we do not know, as in "the deepest" or "how deep". Its meaning finds its column."""
    key, signal = sentence.keys[start], Signal("meaning", 0.2)
    if key.endswith("est") and len(key) > 5:
        sentence.add(Cue("extreme", "max", key), start, start + 1, signal)
    elif sentence.key(start - 1) == "how":
        sentence.add(Cue("how-much", "", key), start - 1, start + 1, signal)


def _as_opposite(sentence: Sentence, vocabulary: Vocabulary, start: int) -> None:
    """Such as "unresolved", where some events are "resolved"."""
    key = sentence.keys[start]
    if key.startswith("un") and key[4:]:
        for path, value in vocabulary.values_like(key[2:]):
            sentence.add(Test(condition(path, "ne", value), path), start, start + 1, Signal("meaning", 0.2))


def _by_meaning(sentence: Sentence, vocabulary: Vocabulary, start: int, near: Near) -> None:
    key, end = sentence.keys[start], start + 1
    plural = bool(singulars(key))
    for rank, term in enumerate(term for word in forms(key) for term in measures_for(word, vocabulary)):
        sentence.add(Noun(term, plural=plural), start, end, Signal("meaning", 0.3 + 0.1 * rank))
    for path, value, cosine in near.get(key, ()):
        noun = Noun(vocabulary.term(path), plural=plural)
        link = Test(condition(path, "eq", value), path, value) if value else noun
        sentence.add(link, start, end, Signal("meaning", 2 * (1 - cosine)))


def _in_texts(sentence: Sentence, vocabulary: Vocabulary, start: int, runs: list[tuple[int, str]]) -> None:
    """Links the word, and the longest run from it, that the text or a column's values hold."""
    if not runs:
        return
    for path in (TEXT, *vocabulary.worded):
        found: list[tuple[int, str, str]] = []
        for end, run in runs:
            if not (held := _found(run.lower(), vocabulary.lines(path))):
                break
            found.append((end, run, held))
        for end, run, held in dict.fromkeys(found[:1] + found[-1:]):
            is_line = path == TEXT and vocabulary.has_lines
            is_sought = sentence.key(start - 1) in ("about", "mention", "mentions", "contain")
            is_plain = run.islower() and not looks_like_a_code(run) and end == start + 1
            common = is_plain and not (is_line or is_sought) and Signal("common_word")
            predicate = containing(path, held)
            if path == TEXT and not run.islower() and f"\n{run.lower()}\n" in vocabulary.lines(path):
                predicate = Compares(Term(TEXT), "like", run)
            test = Test(predicate, path, held, plural=bool(singulars(run)) and held != run.lower())
            sentence.add(test, start, end, Signal("phrase" if is_line else "partial_value"), common)


def _found(phrase: str, lines: str) -> str | None:
    """The phrase as the lines have it at the start of a word, its last word perhaps with another ending."""
    before, _, last = phrase.rpartition(" ")
    root = stem(last) if last.startswith(stem(last)) else stem(last)[:-1]
    for ending in [last] if looks_like_a_code(last) else dict.fromkeys((*reversed(forms(last)), root)):
        wanted = f"{before} {ending}".lstrip()
        if len(wanted) < 3 or wanted not in lines:
            continue
        places = re.finditer(re.escape(wanted) + r"([a-z]{0,12})(\d?)", lines)
        for found in islice(places, _PLACES_TO_TRY):
            is_same_word = len(found[1]) < 2 or len(ending) > 5 or stem(ending + found[1]) == stem(last)
            is_longer_number = last[-1].isdigit() and found[2] and not found[1]
            if is_same_word and not is_longer_number and not lines[found.start() - 1].isalpha():
                return wanted
    return None
