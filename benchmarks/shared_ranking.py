"""Whether `also=` ranks a small memory and a large one as one memory that holds both would.

Each LoCoMo chat's first thread is a small memory, and the whole of the next chat a large one. It gives the
share of a question's evidence in the top 10, and how many of those ten are from the memory that has none.
"""

from collections import defaultdict
from statistics import fmean

from conversations import arguments, loaded

from onceward.memory import Memory
from onceward.wiring import Parts

EVERY_NTH_QUESTION = 4


def copied(events: list[dict], name: str, beside: Memory) -> Memory:
    memory = Memory(Parts(beside._parts.shared, name))
    memory.extend(events)
    memory.index()
    return memory


def renamed(memory: Memory) -> list[dict]:
    return [
        event | {"id": f"{memory.name} {event['id']}", "thread": f"{memory.name} {event['thread']}"}
        for event in memory.export()
    ]


def main() -> None:
    options = arguments(__doc__).parse_args()
    scores = defaultdict(list)
    with loaded(options.folder, options.cache) as every:
        chats = [chat for chat in every if chat.dataset == "locomo"]
        for number, (one, other) in enumerate(zip(chats, [*chats[1:], chats[0]], strict=True)):
            first, whole = renamed(one.hybrid), renamed(other.hybrid)
            first = [event for event in first if event["thread"] == first[0]["thread"]]
            small, large, both = (
                copied(events, f"{name}-{number}", one.hybrid)
                for name, events in {"small": first, "large": whole, "both": first + whole}.items()
            )
            held = {event["id"] for event in first + whole}
            asked = [("small", one, one.questions), ("large", other, other.questions[::EVERY_NTH_QUESTION])]
            for group, chat, questions in asked:
                for question in questions:
                    text, evidence = (
                        question["question"],
                        {f"{chat.hybrid.name} {id}" for id in question["evidence"]},
                    )
                    if not evidence <= held:
                        continue
                    apart = [*small.recall(text).hits, *large.recall(text).hits]
                    ways = {
                        "one memory": both.recall(text).hits,
                        "also": small.recall(text, also=[large]).hits,
                        "each one's own scores": sorted(apart, key=lambda hit: -hit.score)[:10],
                    }
                    for way, hits in ways.items():
                        ids = {hit.event.id for hit in hits}
                        strays = sum(not id.startswith(f"{chat.hybrid.name} ") for id in ids)
                        scores[group, way].append((100 * len(evidence & ids) / len(evidence), strays))
    for (group, way), each in scores.items():
        found, strays = map(fmean, zip(*each, strict=True))
        print(f"{len(each)} questions of the {group} memory, {way}: {found:.1f}%, {strays:.2f} strays")


if __name__ == "__main__":
    main()
