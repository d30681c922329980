"""Playing scripts, and the instruments that say whether a run can be trusted: comparison and audit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onceward.runs.auditing import audit
    from onceward.runs.comparison import compare
    from onceward.runs.playing import play
    from onceward.runs.policy import Policy
    from onceward.runs.script import Script

__all__ = ["Policy", "Script", "audit", "compare", "play"]

# Imported on first use, so that comparing two files does not load the agent.
_HOMES = {
    "Policy": "policy",
    "Script": "script",
    "audit": "auditing",
    "compare": "comparison",
    "play": "playing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
