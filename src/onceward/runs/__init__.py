"""Plays scripts, and says whether two runs differ by more than noise.

With memory, one reworded reply feeds every later turn, so two runs drift apart. The `player` pins everything
but the model, and can give each turn the reference run's memory. A `comparison` judges each turn on its own
inputs, and a `policy` must name the cause of every difference that it tolerates. `trace_audit` looks for
fallbacks within one run.
"""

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
