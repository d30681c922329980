"""Turns text into the terms that are indexed and searched. A term is kept only as a 64-bit hash."""

import re
import threading
import unicodedata
from hashlib import blake2b

import Stemmer

from onceward.views.recall.english import BASE_FORMS

# Part of the name of every stored block, so that terms made in another way are never read.
VERSION = f"2-{Stemmer.version()}"

# Scripts that put no space between words: Thai, Lao, Burmese, Khmer, kana and Han; and Hangul, whose
# words carry their particles.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
# The sign after a single letter makes another word of it: "c++", "f#" and "a+" are not "c", "f" and "a".
_ENDING = r"(?:'(?:[stmd]|ll|re|ve)\b|(?<=\b[a-z])(?:\+\+|[+#](?![a-z0-9])))?"
_ASCII_WORD = re.compile(rf"[a-z0-9]+{_ENDING}")
# The vowel signs of Indic scripts are no letters to `\w`. An emoji is a word of its own.
_WORD = re.compile(rf"(?:[^\W_]|[\u0900-\u0963\u0966-\u0dff])+{_ENDING}|[\u2600-\u27bf\U0001f300-\U0001faff]")
# Accents, and the vowel points of Hebrew and Arabic.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0652]")
_JOINT = re.compile(r"[-_.:/@#][a-z0-9]")
_COMPOUND = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_.:/@#]{1,2}[a-z0-9]++)+")
_SIGNED = re.compile(r"(?<![a-z0-9])[a-z0-9]{2,}+\+\+?(?![a-z+])")
_DOTTED = re.compile(r"\.(?<![a-z0-9.)\]]\.)[a-z]{2,}")
_DOTTED_ENDING = re.compile(r"\.(?<=[A-Za-z]\.)[A-Z]{2,}\b")
_PATH_STEP = re.compile(r"[:/#]+")
_QUANTITY = re.compile(r"\d[\d.:]{0,4}(?:[a-z]{1,3}|(?:-[a-z]+)+)?")
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]{2}))")
_LETTERS = re.compile(r"[A-Za-z]{4,}")
_HUMPED_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{2,}(?![a-z])")
_GROUPED_NUMBER = re.compile(r"(?<![\d,.])\d{1,3}(?:,\d{3})+(?!\d)")
_GROUP = re.compile(r",\d{3}")
_LANGUAGES = (
    ("\u0370", "greek"),
    ("\u0400", "russian"),
    ("\u0530", None),
    ("\u0600", "arabic"),
    ("\u0700", None),
)


class _Stemmers(threading.local):
    """The stemmers of one thread, since they must not be shared."""

    def __init__(self) -> None:
        languages = ("english", "greek", "russian", "arabic")
        self.stem = {language: Stemmer.Stemmer(language, 0).stemWord for language in languages}


_stemmers = _Stemmers()


def folded(text: str) -> str:
    """The text without letter case, accents or variant forms."""
    if text.isascii():
        return text.lower()
    plain = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain).replace("\u2019", "'").replace("\u266f", "#")


def words_in(text: str, *, searching: bool = False) -> list[str]:
    """The words of a folded text.

    A run of a script without spaces gives each pair of characters. Each character is indexed too, and is
    searched for only where it stands alone.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words = []
    for number, piece in enumerate(_UNSPACED_RUN.split(text)):
        if number % 2 == 0:
            words += _WORD.findall(piece)
            continue
        words += [piece[start : start + 2] for start in range(len(piece) - 1)]
        if not searching or len(piece) == 1:
            words += piece
    return words


def compounds_in(text: str) -> list[str]:
    """Words with their punctuation in a folded text: `n-48213`, `.net`, `notepad++`; each step of a path."""
    marked = _DOTTED.findall(text) + (_SIGNED.findall(text) if "+" in text else [])
    if not _JOINT.search(text):
        return marked
    wholes = _COMPOUND.findall(text)
    steps = (step for whole in wholes for step in _PATH_STEP.split(whole) if step != whole)
    return wholes + [step for step in steps if not step.isalnum()] + marked


def hidden_words_in(text: str) -> list[str]:
    """More words by which an unfolded text is found: parts of `maxRetries` and `ASP.NET`; 1,250 as `1250`."""
    words = [ending.lower() for ending in _DOTTED_ENDING.findall(text)]
    if _HUMP.search(text):
        humped = " ".join(filter(_HUMP.search, _LETTERS.findall(text)))
        words += map(str.lower, _HUMPED_PART.findall(humped))
    if _GROUP.search(text):
        words += (number.replace(",", "") for number in _GROUPED_NUMBER.findall(text))
    return words


def is_identifier(word: str) -> bool:
    """Whether a word or compound names one thing, as `n-48213` and `max_size` do and `3rd` does not."""
    if "_" in word or "@" in word:
        return True
    digits = sum(map(str.isdigit, word))
    return digits >= 5 or (digits > 0 and len(word) > 2 and not _QUANTITY.fullmatch(word))


def bare(word: str) -> str:
    """The word without an English ending such as 's or 'll."""
    return "not" if word.endswith("n't") else word.partition("'")[0]


def term_of(word: str) -> int:
    """The term of a bare word or a compound."""
    return int.from_bytes(blake2b(_stem(word).encode(), digest_size=8).digest(), "little", signed=True)


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    language: str | None = "english"
    for first_character, spoken in _LANGUAGES:
        if word >= first_character:
            language = spoken
    if language is None:
        return word
    stem = _stemmers.stem[language]
    # One pass leaves the cases of some Greek nouns with different stems.
    return str(stem(stem(word)) if language == "greek" else stem(BASE_FORMS.get(word, word)))
