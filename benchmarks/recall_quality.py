"""Measures the mean share of a question's evidence turns that recall and ask bring back.

Each chat is scored through the public API, with weights fitted on the other chats.
"""

from collections import defaultdict
from statistics import fmean

from conversations import Chat, arguments, loaded
from fit_recall_weights import fit_all

from onceward.views.recall import weights


def _top_10(memory, question, **options):
    return [hit.event.id for hit in memory.recall(question, k=10, **options).hits]


MODES = {
    "recall": lambda chat, question: _top_10(chat.hybrid, question),
    "thorough": lambda chat, question: _top_10(chat.hybrid, question, thorough=True),
    "no-embedder": lambda chat, question: _top_10(chat.lexical, question),
    "ask": lambda chat, question: chat.hybrid.ask(question, tokens=2000).sources,
    "ask-no-embedder": lambda chat, question: chat.lexical.ask(question, tokens=2000).sources,
}


def score(chat: Chat, mode: str, shares: dict[str, dict[str, list[float]]]) -> None:
    for question in chat.questions:
        evidence = set(question["evidence"])
        share = len(evidence.intersection(MODES[mode](chat, question["question"]))) / len(evidence)
        for group in (chat.dataset, f"{chat.dataset}: {question['kind']}"):
            shares[group][mode].append(share)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--shipped", action="store_true", help="score the shipped weights; fit nothing")
    options = parser.parse_args()
    shares = defaultdict(lambda: defaultdict(list))
    with loaded(options.folder, options.cache) as chats:
        fitted = {} if options.shipped else fit_all(chats, [chat.name for chat in chats])
        for chat in chats:
            for name, fold in fitted.get(chat.name, {}).items():
                setattr(weights, name, fold)
            for mode in options.modes:
                score(chat, mode, shares)
    print(f"| Questions | Count | {' | '.join(options.modes)} |\n|{'---|' * (2 + len(options.modes))}")
    for group, by_mode in sorted(shares.items()):
        figures = " | ".join(f"{100 * fmean(by_mode[mode]):.1f}" for mode in options.modes)
        print(f"| {group} | {len(by_mode[options.modes[0]])} | {figures} |")


if __name__ == "__main__":
    main()
