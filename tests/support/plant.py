"""A small plant's history, for questions. The tests' clock says Wednesday 18 March 2026, at noon."""

ALERTS = [
    # id, day and hour, subject, tag, bar, level, component
    ("a-1", "02-20T08", "pump-1", "red", 9.5, "FATAL", "APP"),
    ("a-2", "03-03T09", "pump-3", "amber", 7.0, "ERROR", "KERNEL"),
    ("a-3", "03-10T10", "pump-3", "red", 9.0, "FATAL", "KERNEL"),
    ("a-4", "03-10T11", "pump-3", "red", 10.0, "FATAL", "APP"),
    ("a-5", "03-12T12", "valve-1", "amber", 4.0, "SEVERE", "KERNEL"),
    ("a-6", "03-17T13", "pump-1", "red", 8.5, "ERROR", "KERNEL"),
]
TEXTS = {"a-3": "parity error corrected", "a-5": "disk full"}


def fill(memory):
    memory.extend(
        {
            "id": id,
            "at": f"2026-{at}:00:00Z",
            "kind": "alert",
            "subject": subject,
            "tags": [tag],
            "text": TEXTS.get(id, f"pressure at {bar}"),
            "data": {"bar": bar, "Level": level, "Component": component, "acknowledged": bar < 8},
        }
        for id, at, subject, tag, bar, level, component in ALERTS
    )
    memory.append(
        "Seal replaced", id="n-1", at="2026-03-11T09:00Z", kind="note", subject="note-17", actor="Ann"
    )
    memory.append("Is it fixed?", id="m-1", at="2026-03-16T09:00Z", actor="Bob", thread="shift-4")
    memory.append("Yes, since Monday", id="m-2", at="2026-03-16T09:05Z", actor="Ann", thread="shift-4")
    memory.append("Thanks", id="m-3", at="2026-03-16T09:06Z", actor="Bob", thread="shift-4")
    for subject, value, day in (
        ("pump-1", "running", "02-01"),
        ("pump-3", "running", "02-01"),
        ("pump-2", "flooded", "02-01"),
        ("pump-2", "isolated", "03-01"),
        ("valve-1", "isolated", "03-02"),
        ("pump-3", "isolated", "03-10"),
    ):
        memory.state.commit(subject, "status", value, at=f"2026-{day}T12:00Z", by="operator")
    memory.state.commit("pump-3", "owner", "Ann", at="2026-02-01")
    memory.state.propose("pump-3", "status", "running", by="model")
    return memory
