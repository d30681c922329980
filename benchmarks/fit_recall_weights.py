"""Fits the weights of recall's signals to labelled conversations, and prints or writes them.

The loss is the cross-entropy of a softmax over each question's candidates, with a ridge penalty.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from conversations import Chat, arguments, loaded

from onceward.core.filters import EVERYTHING
from onceward.internal import embedder_of, recall_of
from onceward.views.recall import weights
from onceward.views.recall.ranking import FIXED, rank
from onceward.views.recall.search import FINALISTS
from onceward.views.recall.token_matching import token_signals

RIDGE = 1.0
# Tokens say much of what the signals with these endings say, so `thorough` gives them less weight.
LIKE_TOKENS = ("words", "meaning")
Weights = dict[str, float]


@dataclass(frozen=True)
class Example:
    """One question: a row of signals for each candidate, and each candidate's share of the evidence."""

    chat: str
    names: list[str]
    signals: np.ndarray
    given: np.ndarray  # the part of each score that is not fitted here
    evidence: np.ndarray


def examples(chat: Chat, *, lexical: bool) -> list[Example]:
    found = []
    for question in chat.questions:
        with recall_of(chat.hybrid).find(question["question"], EVERYTHING, 10, lexical=lexical) as result:
            if result.candidates is None or result.question.asks_overview:
                continue
            ids = [entry.id for entry in result.snapshot.entries_at(result.candidates.events + 1)]
        found.append(_example(chat, question, ids, dict(result.candidates.signals)))
    return found


def thorough_examples(chat: Chat, hybrid: Weights) -> list[Example]:
    found = []
    for question in chat.questions:
        with recall_of(chat.hybrid).find(question["question"], EVERYTHING, FINALISTS) as result:
            if result.candidates is None or "meaning" not in result.candidates.signals:
                continue
            ranking = rank(result.snapshot, result.candidates, hybrid, FINALISTS, with_context=True)
        signals = dict(zip(ranking.names, ranking.signals, strict=True))
        signals |= token_signals(embedder_of(chat.hybrid), result.question.gist, ranking.finalists)
        found.append(_example(chat, question, [finalist.entry.id for finalist in ranking.finalists], signals))
    return found


def _example(chat: Chat, question: dict, ids: list[str], signals: dict) -> Example:
    given = sum(weight * signals.pop(name) for name, weight in FIXED.items())
    evidence = set(question["evidence"])
    shares = np.array([event_id in evidence for event_id in ids]) / len(evidence)
    return Example(chat.name, list(signals), np.array(list(signals.values()), float).T, given, shares)


def fit(taught: list[Example]) -> Weights:
    """Newton's method, halving a step until it lowers the loss."""
    names = max((example.names for example in taught), key=len)
    taught = [example for example in taught if example.evidence.any() and example.names == names]
    signals = np.concatenate([example.signals for example in taught])
    given = np.concatenate([example.given for example in taught])
    evidence = np.concatenate([example.evidence for example in taught])
    sizes = [len(example.evidence) for example in taught]
    starts = np.cumsum([0, *sizes[:-1]])
    mass = np.add.reduceat(evidence, starts)

    def loss_and_chances(guess: np.ndarray) -> tuple[float, np.ndarray]:
        scores = signals @ guess + given
        scores -= np.maximum.reduceat(scores, starts).repeat(sizes)
        scores -= np.log(np.add.reduceat(np.exp(scores), starts)).repeat(sizes)
        return RIDGE / 2 * guess @ guess - evidence @ scores, np.exp(scores)

    guess = np.zeros(len(names))
    loss, chances = loss_and_chances(guess)
    for _ in range(50):
        expected = np.add.reduceat(signals * chances[:, None], starts)
        slope = evidence @ signals - mass @ expected - RIDGE * guess
        curve = (signals.T * (chances * mass.repeat(sizes))) @ signals - (expected.T * mass) @ expected
        step = np.linalg.solve(curve + RIDGE * np.eye(len(names)), slope)
        if np.abs(step).max() < 1e-3:
            break
        while (trial := loss_and_chances(guess + step))[0] > loss:
            step /= 2
        guess, (loss, chances) = guess + step, trial
    return dict(zip(names, guess.tolist(), strict=True))


def fit_thorough(taught: list[Example], hybrid: Weights) -> Weights:
    """Three numbers are free: the weight of `tokens`, and a factor on each of two groups of the others."""
    groups = ["tokens", "like tokens", "rest"]
    start = hybrid | {"tokens": 1}
    group_of = {name: 0 if name == "tokens" else 1 if name.endswith(LIKE_TOKENS) else 2 for name in start}
    grouping = np.array([start[name] * np.eye(3)[group_of[name]] for name in taught[0].names])
    factors = fit([replace(e, names=groups, signals=e.signals @ grouping) for e in taught])
    return {name: weight * factors[groups[group_of[name]]] for name, weight in start.items()}


def fit_all(chats: list[Chat], held_out: list[str | None]) -> dict[str | None, dict[str, Weights]]:
    """For each name in `held_out`, the three sets of weights fitted without that chat."""
    hybrid, lexical = ([e for chat in chats for e in examples(chat, lexical=mode)] for mode in (False, True))
    fitted = {
        name: {
            "HYBRID": fit([e for e in hybrid if e.chat != name]),
            "LEXICAL": fit([e for e in lexical if e.chat != name]),
        }
        for name in held_out
    }
    thorough = [
        e for c in chats for e in thorough_examples(c, (fitted.get(c.name) or fitted[None])["HYBRID"])
    ]
    for name, sets in fitted.items():
        sets["THOROUGH"] = fit_thorough([e for e in thorough if e.chat != name], sets["HYBRID"])
    return fitted


def source_of(sets: dict[str, Weights]) -> str:
    lines = [f'"""{weights.__doc__}"""']
    for name, fitted in sets.items():
        lines += [
            "",
            f"{name} = {{",
            *(f'    "{signal}": {weight:.2f},' for signal, weight in fitted.items()),
            "}",
        ]
    return "\n".join([*lines, ""])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true", help="replace views/recall/weights.py")
    options = parser.parse_args()
    with loaded(options.folder, options.cache) as chats:
        source = source_of(fit_all(chats, [None])[None])
    print(source)
    if options.write:
        Path(weights.__file__).write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
