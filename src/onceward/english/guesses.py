"""Links for the words that have no sure one: inside names, values and texts, and by meaning."""

import re
from collections.abc import Mapping, Sequence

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
        labels: list[tuple[str, str, str | None]] = [
            (" ".join(n.words), n.path, None) for n in vocabulary.names
        ]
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
        labels, near = np.array([known[text] for text, _, _ in self._labels]), {}
        for word in self._words if self._labels else ():
            cosines = labels @ known[word]
            best = [(*self._labels[at][1:], float(cosines[at])) for at in np.argsort(-cosines)[:2]]
            near[word] = [
                b for b in best if b[2] >= (_LEAST_COSINE_OF_VALUE if b[1] else _LEAST_COSINE_OF_COLUMN)
            ]
        return near


def measures_for(word: str, vocabulary: Vocabulary) -> list[Term]:
    """The terms that a word such as "long" or "revenue" points towards."""

    def named(words: frozenset[str]) -> list[str]:
        return [name.path for name in vocabulary.names if not words.isdisjoint((*name.words, name.unit))]

    meant = lexicon.RELATED.get(word) or lexicon.SYNONYMS.get(word) or frozenset()
    terms = [vocabulary.term(path) for path in named(meant) if path != TIME]
    if "duration" in meant:
        terms = [term for term in terms if term.path in vocabulary.measures]
        terms += map(Duration, vocabulary.with_role("time"))
    if "gross" in meant and word not in ("cost", "costs"):
        prices, counts = (
            [p for p in named(words) if p in vocabulary.measures]
            for words in (frozenset(["price"]), lexicon.RELATED["sold"])
        )
        terms[:0] = [Product(price, factor=count) for price in prices[:1] for count in counts[:1]]
    return terms


def link_guesses(sentence: Sentence, vocabulary: Vocabulary, near: Near) -> None:
    unknown = set(sentence.unlinked())
    # These have a sure link that may have no part in the question, as "hit" has none in "hit Alaska".
    unsure = set(sentence.unlinked(Verb, Filler, Rows, Number))
    for start, key in enumerate(sentence.keys):
        if not key or key in FUNCTION_WORDS or key in lexicon.MINOR_WORDS:
            continue
        runs = [
            (end, run)
            for end, run in sentence.runs[start][:6]
            if sentence.keys[end - 1] not in FUNCTION_WORDS
        ]
        _in_names(sentence, vocabulary, start, [run for run in runs if unsure & set(range(start, run[0]))])
        _in_texts(sentence, vocabulary, start, [run for run in runs if unknown & set(range(start, run[0]))])
        if start in unknown:
            _as_degree(sentence, start)
        if start in unsure:
            _by_meaning(sentence, vocabulary, start, near)


def _in_names(sentence: Sentence, vocabulary: Vocabulary, start: int, runs: list[tuple[int, str]]) -> None:
    for end, phrase in runs:
        words = [word for word in words_in_name(phrase) if word not in FUNCTION_WORDS]
        for name in vocabulary.names if 0 < len(words) < 5 else ():
            if lacking := _lacking(words, name):
                signal, plural = Signal("partial_name", lacking), bool(singulars(words[-1]))
                sentence.add(Noun(vocabulary.term(name.path), plural=plural), start, end, signal)
                if name.path in vocabulary.with_role("time"):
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
    return (
        short == long
        or (len(short) > 3 and long.startswith(short))
        or (len(other) > 2 and word.startswith(other))
    )


def _as_degree(sentence: Sentence, start: int) -> None:
    """An adjective that we do not know, as in "the deepest" or "how deep". Its meaning finds its column."""
    key, signal = sentence.keys[start], Signal("meaning", 0.2)
    if key.endswith("est") and len(key) > 5:
        sentence.add(Cue("extreme", "max", key), start, start + 1, signal)
    elif sentence.key(start - 1) == "how":
        sentence.add(Cue("how-much", "", key), start - 1, start + 1, signal)


def _by_meaning(sentence: Sentence, vocabulary: Vocabulary, start: int, near: Near) -> None:
    key, end = sentence.keys[start], start + 1
    plural = bool(singulars(key))
    for rank, term in enumerate(term for word in forms(key) for term in measures_for(word, vocabulary)):
        sentence.add(Noun(term, plural=plural), start, end, Signal("meaning", 0.3 + 0.1 * rank))
    for path, value, cosine in near.get(key, ()):
        link = (
            Test(condition(path, "eq", value), path, value)
            if value
            else Noun(vocabulary.term(path), plural=plural)
        )
        sentence.add(link, start, end, Signal("meaning", 2 * (1 - cosine)))


def _in_texts(sentence: Sentence, vocabulary: Vocabulary, start: int, runs: list[tuple[int, str]]) -> None:
    """Links the word, and the longest run from it, that the text or a column's values hold."""
    for path in (TEXT, *vocabulary.worded) if runs else ():
        found: list[tuple[int, str, str]] = []
        for end, run in runs:
            if not (held := _found(run.lower(), vocabulary.lines(path))):
                break
            found.append((end, run, held))
        for end, run, held in dict.fromkeys(found[:1] + found[-1:]):
            is_line = path == TEXT and vocabulary.has_lines
            is_common = not is_line and run.islower() and not looks_like_a_code(run) and end == start + 1
            is_common = is_common and sentence.key(start - 1) not in (
                "about",
                "mention",
                "mentions",
                "contain",
            )
            predicate = containing(path, held)
            if path == TEXT and not run.islower() and f"\n{run.lower()}\n" in vocabulary.lines(path):
                predicate = Compares(Term(TEXT), "like", run)
            test = Test(predicate, path, held, plural=bool(singulars(run)) and held != run.lower())
            sentence.add(
                test,
                start,
                end,
                Signal("phrase" if is_line else "partial_value"),
                is_common and Signal("common_word"),
            )


def _found(phrase: str, lines: str) -> str | None:
    """The phrase as the lines have it at the start of a word, its last word perhaps with another ending."""
    before, _, last = phrase.rpartition(" ")
    root = stem(last) if last.startswith(stem(last)) else stem(last)[:-1]
    for ending in [last] if looks_like_a_code(last) else dict.fromkeys((*reversed(forms(last)), root)):
        wanted = f"{before} {ending}".lstrip()
        place = lines.find(wanted) if len(wanted) > 2 else -1
        for _ in range(_PLACES_TO_TRY):
            if place < 0:
                break
            rest = re.match(r"[a-z]*", lines[place + len(wanted) : place + len(wanted) + 12])
            is_same_word = rest and (
                len(rest[0]) < 2 or len(ending) > 5 or stem(ending + rest[0]) == stem(last)
            )
            if (
                is_same_word
                and not lines[place - 1].isalpha()
                and not (last[-1].isdigit() and lines[place + len(wanted)].isdigit())
            ):
                return wanted
            place = lines.find(wanted, place + 1)
    return None
