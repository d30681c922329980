"""What becomes of a fact that the model found: Onceward's default policy, or the application's own."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from onceward.context.knowledge import members
from onceward.core.errors import Conflict, Denied, InvalidInput, NotFound
from onceward.core.values import canonical_json, load_json, quoted
from onceward.extraction.findings import Discard, Said, check_asserted
from onceward.extraction.messages import Part
from onceward.ledger.records import linked
from onceward.ledger.transaction import Transaction
from onceward.query.roles import words_in_name
from onceward.views.keywords import keywords
from onceward.views.recall.terms import folded, term_of
from onceward.views.state import Fact, Member, Proposal, State
from onceward.views.state.extracted import AUTHORITIES, BY_OWN_POLICY, EXTRACTED, authorities
from onceward.views.state.names import subjects_spelt
from onceward.views.state.rows import LINKS

Accept = Callable[[Proposal], bool]
_PROPOSER = "extractor"
# Of the fields that the prompt suggests.
_HOLD_ONE = ("name", "city", "job", "employer", "birthday", "diet", "partner", "boss")
_HOLD_SEVERAL = ("allergies", "allergy", "pets", "hobbies", "languages", "children")
_ONE_MORE = re.compile(r"\b(?:also|as well|another|a second)\b", re.IGNORECASE)


class FactUpdate(NamedTuple):
    """A change to a fact, in the names and spellings that the state already has. `held` is the fact then."""

    subject: str
    field: str
    kind: str
    value: Any
    held: Fact | None


class Policy:
    """Makes a proposal of each fact, and commits those that `accept` takes."""

    def __init__(self, state: State, allowed: Sequence[str] | None, accept: Accept | None = None) -> None:
        self.proposals: list[Proposal] = []
        self.committed: list[Fact] = []
        self._state = state
        self._allowed = allowed
        self._accept = accept

    def decide(self, tx: Transaction, said: Said, finding: Mapping[str, Any]) -> None:
        """Raises `Discard` if nothing comes of it."""
        with _discarding_refusals():
            self._decide(tx, said, self._change(tx, said, finding))

    def withdraw(self, tx: Transaction, part: Part) -> None:
        """Called for each message before its findings. It may correct an earlier one. Raises `Discard`."""

    def _decide(self, tx: Transaction, said: Said, change: FactUpdate) -> None:
        proposal = self._proposal(said, change)
        if self._accept and not self._is_old_news(said, change) and self._accept(proposal):
            try:
                at = min(said.part.event.at, tx.now)
                self.committed.append(self._state.accept(proposal, by=BY_OWN_POLICY, at=at))
                proposal = replace(proposal, status="accepted", decided_by=BY_OWN_POLICY)
            except (InvalidInput, Conflict, Denied, NotFound) as error:
                proposal = replace(
                    proposal, decision_reason=f"the state refused the policy's commit: {error}"
                )
        self.proposals.append(proposal)

    def _is_old_news(self, said: Said, change: FactUpdate) -> bool:
        """An old message that was imported late must not overrule what is known to be newer."""
        fact = self._state.get(change.subject, change.field)
        return bool(fact and change.kind != "add" and said.part.event.at < fact.valid_from)

    def _proposal(self, said: Said, change: FactUpdate) -> Proposal:
        subject, field, kind, value, _ = change
        pending = self._state.read(subject, field).proposals
        # Proposals about members stand side by side. Of the others, only the last says what is wanted now.
        rivals = pending if kind in ("add", "remove") else sorted(pending, key=lambda each: each.seq)[-1:]
        if any(each.change == kind and _same(each.value, value) for each in rivals):
            raise Discard("already-known", "that value was the last proposed")
        # Dated now, not by its message: any commit since then would have it superseded unseen.
        evidence = [said.part.event]
        return self._state.propose(
            subject, field, value, change=kind, by=_PROPOSER, evidence=evidence, reason=said.quote
        )

    def _change(self, tx: Transaction, said: Said, finding: Mapping[str, Any]) -> FactUpdate:
        field = self._field(finding["field"].strip())
        subject = self._subject(tx, said, field)
        held = self._state.get(subject, field, as_of=min(said.part.event.at, tx.now))
        kind, value = finding.get("change", "set"), finding["value"]
        value = value.strip() if isinstance(value, str) else value
        is_set = bool(held and isinstance(held.value, list))
        values = held.value if held and is_set else [held.value] if held else []
        if kind in ("set", "add"):
            if value is None or value == "":
                raise Discard("refused", "the fact has no value")
            if any(_same(value, each) for each in values):
                raise Discard("already-known", "that value is in force")
            is_one_more = is_set or (held and field not in _HOLD_ONE and _is_one_more(said))
            return FactUpdate(subject, field, "add" if is_one_more else kind, value, held)
        if kind == "retract" and values and value is None:
            return FactUpdate(subject, field, kind, None, held)
        if (member := _member_meant(value, values)) is None:
            raise Discard("not-in-force", f"{quoted(field)} of {quoted(subject)} has no such value to end")
        return FactUpdate(subject, field, "remove" if is_set else "retract", member if is_set else None, held)

    def _subject(self, tx: Transaction, said: Said, field: str) -> str:
        """The subject as the state spells it. Of the owner's several names, the one that has this field."""
        spellings = subjects_spelt(tx, [said.subject]).get(said.subject, (said.subject,))
        subject = said.subject if said.subject in spellings else spellings[0]
        others = said.owner.subjects if said.owner.is_called(subject) else ()
        return next((each for each in (subject, *others) if self._state.version(each, field)), subject)

    def _field(self, given: str) -> str:
        """The known field that differs from this one at most as "allergy" does from "Allergies"."""
        declared = list((self._state.schema or {}).get("properties", ()))
        known = self._allowed or [*declared, *self._state.fields()]
        wanted = keywords(" ".join(words_in_name(given)))
        alike = (field for field in known if wanted and keywords(" ".join(words_in_name(field))) == wanted)
        field = given if given in known else next(alike, given)
        if self._allowed and field not in self._allowed:
            raise Discard("unwanted-field", f"{quoted(field)} is not among the fields asked for")
        return field


class DefaultPolicy(Policy):
    """Commits what the person said, dated by the message. What it may not or cannot commit, it proposes."""

    def _change(self, tx: Transaction, said: Said, finding: Mapping[str, Any]) -> FactUpdate:
        """Nobody looks these over, so they are held to more: small models guess, and mix up set and add."""
        check_asserted(said)
        change = super()._change(tx, said, finding)
        if change.kind not in ("set", "add"):
            return change
        if change.field in _HOLD_SEVERAL:
            return change._replace(kind="add")
        held = change.held
        if change.field in _HOLD_ONE and not (held and isinstance(held.value, list)):
            if held and said.part.event.id in held.evidence:
                raise Discard(
                    "second-value", f"the message has already given {quoted(change.field)} its value"
                )
            return change._replace(kind="set")
        return change

    def withdraw(self, tx: Transaction, part: Part) -> None:
        """Ends what was extracted from the message that this one corrects. What still holds is found anew."""
        corrected = part.event.replaces
        if corrected is None or part.relayed or part.start:
            return
        terms: dict[str, Any] = {"by": EXTRACTED, "evidence": [part.event, corrected]}
        terms |= {"at": min(part.event.at, tx.now), "reason": "its message was corrected"}
        entries = tx.entries_by_id(linked(tx, LINKS, [corrected])).values()
        for subject, field in sorted({(e.subject or "", load_json(e.fact or "")["field"]) for e in entries}):
            fact = self._state.get(subject, field, as_of=terms["at"])
            held: Sequence[Fact | Member] = (fact.members or [fact]) if fact else ()
            for each in (each for each in held if (each.by, each.evidence) == (EXTRACTED, (corrected,))):
                with _discarding_refusals():
                    if each is fact:
                        self._state.retract(subject, field, **terms)
                    else:
                        self._state.remove(subject, field, each.value, **terms)

    def _commit(self, tx: Transaction, said: Said, change: FactUpdate) -> Fact:
        subject, field, kind, value, held = change
        evidence = [said.part.event.id]
        if kind == "remove" and held and not keywords(str(value)) <= keywords(said.part.text):
            # The value's words come from the messages that added it, and must be forgotten with those.
            evidence += (each for m in held.members or () if m.value == value for each in m.evidence)
        terms: dict[str, Any] = {"by": EXTRACTED, "evidence": evidence, "reason": said.quote}
        terms["at"] = min(said.part.event.at, tx.now)
        if kind == "retract":
            return self._state.retract(subject, field, **terms)
        commit = {"set": self._state.commit, "add": self._state.add, "remove": self._state.remove}[kind]
        return commit(subject, field, value, **terms)

    def _decide(self, tx: Transaction, said: Said, change: FactUpdate) -> None:
        subject, field, kind, _, held = change
        if (why := self._objection(said, change)) is None:
            try:
                self.committed.append(self._commit(tx, said, change))
            except (Conflict, Denied) as error:
                why = str(error)
            else:
                return
        if held and held.version != self._state.version(subject, field) and kind in ("set", "retract"):
            raise Discard("old-news", f"{quoted(field)} of {quoted(subject)} has changed since that was said")
        self.proposals.append(replace(self._proposal(said, change), decision_reason=f"only proposed: {why}"))

    def _objection(self, said: Said, change: FactUpdate) -> str | None:
        if said.part.relayed:
            return "a model stored that message, so it may not be the person's words"
        if (held := change.held) is not None:
            if held.members is None or change.kind == "retract":
                deciders = authorities(held)
            else:
                # One more member overrides nobody's.
                deciders = {member.by for member in held.members if _same(member.value, change.value)}
            if not deciders.issubset(AUTHORITIES):
                return f"someone else committed {quoted(change.field)} of {quoted(change.subject)}"
        if change.kind in ("set", "add") and self._was_ended_by_another(said, change):
            return (
                f"someone else ended {quoted(change.field)} of {quoted(change.subject)}, or that value of it"
            )
        return None

    def _was_ended_by_another(self, said: Said, change: FactUpdate) -> bool:
        """Whether the fact stands retracted by another authority, or that one took this value out of it."""
        history = self._state.history(change.subject, change.field)
        versions = [each for each in history if each.valid_from <= said.part.event.at]
        if versions and versions[-1].status == "retracted":
            return versions[-1].by not in AUTHORITIES
        for before, after in reversed(list(pairwise(versions))):
            if any(_same(change.value, each) for each in members(before)):
                return after.by not in AUTHORITIES
        return False


@contextmanager
def _discarding_refusals() -> Iterator[None]:
    try:
        yield
    except (InvalidInput, NotFound, Conflict, Denied) as error:
        raise Discard("refused", str(error)) from None


def _is_one_more(said: Said) -> bool:
    return bool(_ONE_MORE.search(said.part.text, *said.sentence))


def _words(text: str) -> list[int | str]:
    """Its words in order, so that "not vegan" is not "vegan". Only articles and endings are set aside."""
    words = re.findall(r"[-+]?\w+|[^\w\s.,'\"]", folded(text))
    return [term_of(word) if word.isalpha() else word for word in words if word not in ("a", "an", "the")]


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return _words(one) == _words(other)
    return canonical_json(one) == canonical_json(other)


def _member_meant(value: Any, members: Sequence[Any]) -> Any:
    """The member that is this value, or the only one that is a longer or shorter name for it."""
    if same := [member for member in members if _same(member, value)]:
        return same[0]
    mine = keywords(value) if isinstance(value, str) else frozenset()
    named = ((member, keywords(str(member))) for member in members)
    alike = [member for member, words in named if mine and words and (mine <= words or words <= mine)]
    return alike[0] if len(alike) == 1 else None
