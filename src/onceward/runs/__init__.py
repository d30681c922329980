"""Playing scripts, and the instruments that say whether a run can be trusted: comparison and audit."""

from typing import TYPE_CHECKING

from onceward.core.exports import lazy_names

if TYPE_CHECKING:
    from onceward.runs.auditing import audit
    from onceward.runs.comparison import compare
    from onceward.runs.playing import play
    from onceward.runs.policy import Policy
    from onceward.runs.script import Script

__all__ = ["Policy", "Script", "audit", "compare", "play"]

# Imported on first use, so that comparing two files does not load the agent.
if not TYPE_CHECKING:
    __getattr__ = lazy_names(
        __name__,
        {
            "auditing": ("audit",),
            "comparison": ("compare",),
            "playing": ("play",),
            "policy": ("Policy",),
            "script": ("Script",),
        },
    )
