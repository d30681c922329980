"""What speaks against answering a question with a count or a sum of one action's operations."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from onceward.core.conditions import leaves
from onceward.core.values import is_number, quoted
from onceward.english import lexicon
from onceward.english.vocabulary import Vocabulary
from onceward.english.words import stem
from onceward.query.roles import (
    CURRENCIES,
    KEY_WORDS,
    UNIT_NAMES,
    UNITS,
    is_participle,
    word_set,
    words_in_name,
)

# An action is often named for its verb too, as `issue_refund` is.
_VERBS = frozenset(map(stem, word_set("create do issue make place process send submit")))
# Any action can be done, made or issued. An invoice that was sent need not have been paid.
_ANY_DOING = word_set("done make made issue issued")
_OWN_DOING = word_set("send sent pay paid give gave given")
_OTHER_PARTY = word_set("i they get got")
_AMOUNTS = CURRENCIES | word_set("amount cents pence price total value")
_IDS = KEY_WORDS | lexicon.THINGS | lexicon.HAPPENINGS
_QUANTITIES = lexicon.RELATED["sold"]
_CURRENCY_CODE = re.compile(r"[A-Z]{3}")


def stems_of(name: str) -> set[str]:
    return set(map(stem, words_in_name(name)))


def nouns_of(action: str) -> set[str]:
    return stems_of(action) - _VERBS or stems_of(action)


def is_amount(name: str, action: str) -> bool:
    """Tells whether an argument is named as an amount is: `amount_cents` is, and `total_items` is not."""
    own = stems_of(action)
    words = {word for word in words_in_name(name) if stem(word) not in own}
    return bool(words) and words <= _AMOUNTS


def about_wording(
    said: Collection[str], action: str, actions: Sequence[str], vocabulary: Vocabulary, *, has_status: bool
) -> Iterator[str]:
    """The noun of an action also names things that others did, or that exist without it."""
    own, nouns = stems_of(action), nouns_of(action)
    spelt = {word for word in words_in_name(action) if stem(word) in nouns}
    if parties := sorted(_OTHER_PARTY.intersection(said)):
        yield f"operations are what the agent did, and {quoted(parties[0])} may mean something else"
    verbs = {word: stem(lexicon.IRREGULAR.get(word, word)) for word in said}
    if foreign := [word for word in sorted(_OWN_DOING.intersection(said)) if verbs[word] not in own]:
        yield f"{quoted(foreign[0])} may not be what {quoted(action)} does"
    says_it_was_done = any(
        word in _ANY_DOING or verb in own - nouns or (verb in own and is_participle(word))
        for word, verb in verbs.items()
    )
    # A refund is itself something done, and a ticket is not.
    is_a_deed = any(stem(word) in map(stem, lexicon.TAKINGS) for word in words_in_name(action)[-1:])
    if not (says_it_was_done or has_status or is_a_deed):
        yield "it may ask how many there are, and not how many the agent made"
    for other in actions:
        if other != action and nouns <= stems_of(other):
            yield f"the operations of {quoted(other)} may be meant too"
    is_talk = vocabulary.speaker and not nouns.isdisjoint(map(stem, lexicon.TALK))
    if is_talk or any(any(vocabulary.values_like(word)) for word in spelt):
        yield "it may ask about the events of that name"


def about_sum(payloads: Sequence[Mapping[str, Any]], name: str, *, is_named: bool) -> Iterator[str]:
    """Yields what speaks against summing this argument.

    `is_named` means that the question itself names the argument.
    """
    if not all(is_number(payload.get(name)) for payload in payloads):
        yield f"some have no number as their {quoted(name)}"
    elif len({payload[name] < 0 for payload in payloads}) > 1:
        yield "some amounts are negative, and it may be their size that is meant"
    cells = [{path[1:]: value for path, value in leaves("", dict(payload))} for payload in payloads]
    for path in sorted({path for each in cells for path in each} - {name}):
        words, values = words_in_name(path), {each.get(path) for each in cells}
        if len(values) > 1 and (not UNIT_NAMES.isdisjoint(words) or any(map(_is_unit, values))):
            yield f"they are not all in one currency or unit, as their {quoted(path)} differs"
        is_measure = any(map(is_number, values)) and _IDS.isdisjoint(words[-1:])
        may_bear_on_it = not is_named or "price" in words_in_name(name)
        if may_bear_on_it and (is_measure or not _QUANTITIES.isdisjoint(words)):
            yield f"{quoted(path)} may bear on the amount too, as a quantity or a fee does"


def _is_unit(value: object) -> bool:
    if not isinstance(value, str):
        return False
    # A lone letter is as likely a grade or the name of an order.
    return bool(_CURRENCY_CODE.fullmatch(value)) or (
        value.casefold() in UNITS and (len(value) > 1 or not value.isalpha())
    )
