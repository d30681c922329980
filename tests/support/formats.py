"""Files to import, and the shapes of other products' exports."""

import json
from pathlib import Path

import onceward
from onceward.formats import import_files

EXAMPLE = Path(__file__).parents[2] / "examples" / "plant.jsonl"


def write(folder, content, name="file.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def json_lines(*values):
    return "\n".join(map(json.dumps, values))


def imported(folder, content, name="file.csv", **options):
    """The events that a file gives in a new store, in the file's order, and the report."""
    with onceward.open(":memory:", embedder=None) as store:
        report = import_files(store, "test", write(folder, content, name), **options)
        return list(store.memory("test").export()), report


def causes(report):
    return {note.cause for note in report.notes}


def skipped(report):
    return {skip.cause: skip.count for file in report.files for skip in file.skipped}


def chatgpt_message(role, *parts, at=None, **keys):
    content = {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role}, "create_time": at, "content": content, "metadata": {}} | keys


def chatgpt_conversation(id, *messages, title="A chat"):
    """One unbranched chain below an empty root. Its nodes are n1, n2 and so on."""
    mapping = {"n0": {"message": None, "parent": None}}
    for number, message in enumerate(messages, 1):
        mapping[f"n{number}"] = {"message": message, "parent": f"n{number - 1}"}
    last = f"n{len(messages)}"
    return {"id": id, "title": title, "create_time": 1_700_000_000, "mapping": mapping, "current_node": last}
