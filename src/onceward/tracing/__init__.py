"""What an agent did on each turn.

A `turn` holds all that the model was shown, said and asked for. It is saved at each step, so it is also the
snapshot from which a killed turn goes on. `traces` keeps turns in the store, where forgetting reaches them
(`projection`). `trace_writer` writes them as JSON Lines, and `otel` as spans with no user's text.
"""

from onceward.tracing.projection import TraceProjection
from onceward.tracing.traces import RunSummary, Traces, TurnPage
from onceward.tracing.turn import Turn

__all__ = ["RunSummary", "TraceProjection", "Traces", "Turn", "TurnPage"]
