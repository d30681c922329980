"""Small memories with known faults, as a user would write them."""

import json


class Counter:
    """Counts each tag, and takes no notice of ids."""

    def __init__(self, folder):
        self.file = folder / "counts.json"
        self.counts = json.loads(self.file.read_text()) if self.file.exists() else {}

    def add(self, events):
        for event in events:
            for tag in event.get("tags", ()):
                self.counts[tag] = self.counts.get(tag, 0) + 1

    def answer(self, question):
        return self.counts.get(question.about[0], 0) if question.family == "count" else None

    def close(self):
        self.file.write_text(json.dumps(self.counts))


class Silent(Counter):
    def answer(self, question):
        return None


class Broken(Counter):
    def answer(self, question):
        raise KeyError("index")
