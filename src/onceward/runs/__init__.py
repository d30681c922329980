"""Playing scripts, and the instruments that say whether a run can be trusted: comparison and audit."""

from typing import TYPE_CHECKING

from onceward.core.lazy_imports import lazy_names

if TYPE_CHECKING:
    from onceward.runs.comparison import compare
    from onceward.runs.player import play
    from onceward.runs.policy import Policy
    from onceward.runs.script import Script
    from onceward.runs.trace_audit import audit

__all__ = ["Policy", "Script", "audit", "compare", "play"]

# Imported on first use, so that comparing two files does not load the agent.
if not TYPE_CHECKING:
    __getattr__ = lazy_names(
        __name__,
        {
            "trace_audit": ("audit",),
            "comparison": ("compare",),
            "player": ("play",),
            "policy": ("Policy",),
            "script": ("Script",),
        },
    )
