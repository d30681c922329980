"""Whose memory it is: the subject that "I" and "me" mean, and the fields that are always shown of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.filters import Filter
from onceward.core.values import check_name
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.views.state.extracted import EXTRACTED
from onceward.views.state.fact_reader import FactReader
from onceward.views.state.names import subjects_spelt

_SETTING = "owner"
_DEFAULT: dict[str, Any] = {"subject": "user", "pinned": ["name", "city", "allergies"]}


class Owner(NamedTuple):
    """The person whose memory it is.

    `names` are the owner's subject and their name. `subjects` are those that hold facts about them.
    """

    subject: str
    names: tuple[str, ...]
    subjects: tuple[str, ...]
    pinned: tuple[str, ...]
    is_one_of_several: bool = False  # several named people have spoken, and nothing says which it is

    def is_called(self, name: str) -> bool:
        """Whether this is one of the owner's names, or the first word of their full name."""
        first_names = (full.split()[0] for full in self.names[1:])
        return name.casefold() in map(str.casefold, (*self.names, *first_names))


def set_owner(ledger: Ledger, subject: str | None, pinned: Sequence[str] | None) -> None:
    """Stores what is given, and writes nothing if it is so already."""
    if isinstance(pinned, str):
        raise InvalidInput("pinned takes a list of fields")
    given: dict[str, object] = {} if subject is None else {"subject": check_name(subject, "owner")}
    if pinned is not None:
        given["pinned"] = [check_name(field, "a pinned field") for field in pinned]
    with ledger.read() as tx:
        if given.items() <= (tx.setting(_SETTING) or {}).items():
            return
    with ledger.write() as tx:
        tx.set_setting(_SETTING, (tx.setting(_SETTING) or {}) | given)
        tx.new_epoch()  # processes read it again only after an append, or in a new epoch


def named_owner(tx: Transaction) -> Owner:
    """The owner, known by the stored subject and by that subject's `name`."""
    stored = _DEFAULT | (tx.setting(_SETTING) or {})
    subject = stored["subject"]
    fact = FactReader(tx).find(subject, "name")[1]
    names = (
        (subject, fact.value) if fact and isinstance(fact.value, str) and fact.value.strip() else (subject,)
    )
    # To say "my name is Bob" must not make another Bob's facts one's own.
    subjects = _with_facts(tx, names[:1] if fact and fact.by == EXTRACTED else names)
    return Owner(subject, names, subjects, tuple(stored["pinned"]))


def _with_facts(tx: Transaction, names: Sequence[str]) -> tuple[str, ...]:
    spelt = subjects_spelt(tx, names)
    return tuple(dict.fromkeys(subject for name in names for subject in spelt.get(name, ())))


class _Kept:
    nbytes = 1_000
    seq = -1
    owner: Owner


def owner_of(snapshot: Snapshot) -> Owner:
    """Returns the owner. If just one named person has spoken as the user, that name is theirs too."""
    kept = snapshot.index("owner", _Kept)
    if kept.seq != snapshot.seq:
        owner = named_owner(snapshot)
        speakers = _speakers(snapshot) if owner.subject == _DEFAULT["subject"] else []
        if len(speakers) == 1:
            subjects = tuple(dict.fromkeys((*owner.subjects, *_with_facts(snapshot, speakers))))
            owner = owner._replace(names=tuple(dict.fromkeys((*owner.names, *speakers))), subjects=subjects)
        elif speakers and not owner.subjects and _with_facts(snapshot, speakers):
            owner = owner._replace(is_one_of_several=True)
        kept.owner, kept.seq = owner, snapshot.seq
    return kept.owner


def _speakers(snapshot: Snapshot) -> list[str]:
    """Up to two of the named people who have spoken as the user."""
    if not (snapshot.has_column("role") and snapshot.has_column("actor")):
        return []
    actors, spoken = snapshot.column("actor"), snapshot.select(Filter.parse({"role": "user"}))
    codes = actors.codes[spoken[actors.rows]]
    return [str(actors.values[code]) for code in sorted({codes.min(), codes.max()})] if len(codes) else []
