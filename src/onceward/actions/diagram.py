"""Draws the state machine for the docs: `python -m onceward.actions.diagram`."""

from onceward.actions.machine import STATUS, TRANSITIONS, Standing


def mermaid() -> str:
    lines = [
        "stateDiagram-v2",
        *(f'    state "{phase} ({status})" as {phase.name}' for phase, status in STATUS.items()),
        f"    [*] --> {Standing().phase.name}",
        *(f"    {old.name} --> {new.name}: {signal}" for (old, signal), new in TRANSITIONS.items()),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(mermaid())
