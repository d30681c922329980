"""The four changes that can be proposed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys, check_name, check_text

LESSON_BYTES = 8_000
OPS = ("add", "revise", "merge", "withdraw")
_IDS_TAKEN = {
    "add": (range(1), "no ids"),
    "revise": (range(1, 2), "one id"),
    "merge": (range(2, 101), "from 2 to 100 ids"),
    "withdraw": (range(1, 101), "from 1 to 100 ids"),
}


@dataclass(frozen=True, slots=True)
class Change:
    """One proposed change.

    `ids` are the lessons to revise, merge or withdraw. A withdrawal needs a reason; the rest, text.
    """

    op: Literal["add", "revise", "merge", "withdraw"]
    text: str = ""
    ids: Sequence[str] = ()
    reason: str = ""
    warning: bool = False


def parse_change(given: Mapping[str, Any]) -> Change:
    """A checked change. A key set to None counts as absent, as models write them."""
    if not isinstance(given, Mapping):
        raise InvalidInput(f"a change must be an object, not {type(given).__name__}")
    check_keys(given, [field.name for field in fields(Change)], "a change")
    keys = {name: value for name, value in given.items() if value is not None}
    op, ids, warning = keys.get("op"), keys.get("ids", ()), keys.get("warning", False)
    if op not in OPS:
        raise InvalidInput(f"a change's op must be one of {', '.join(OPS)}")
    if not isinstance(warning, bool):
        raise InvalidInput("a change's warning must be true or false")
    ids = check_ids(ids, "a change's ids")
    counts, wanted = _IDS_TAKEN[op]
    if len(ids) not in counts:
        raise InvalidInput(f"{op} takes {wanted}, not {len(ids)}")
    text, reason = check_words(keys.get("text", ""), "text"), check_words(keys.get("reason", ""), "reason")
    if not (reason if op == "withdraw" else text):
        raise InvalidInput(f"{op} needs {'a reason' if op == 'withdraw' else 'text'}")
    return Change(op, text, ids, reason, warning)


def check_words(value: object, what: str) -> str:
    return check_text(value, what, LESSON_BYTES).strip()


def check_ids(ids: object, what: str) -> tuple[str, ...]:
    if not isinstance(ids, list | tuple | set | frozenset):
        raise InvalidInput(f"{what} must be a list, not {type(ids).__name__}")
    return tuple(dict.fromkeys(check_name(item, f"each of {what}") for item in ids))
