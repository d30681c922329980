"""What an agent did on each turn: kept in the store, written as JSON Lines, exported to OpenTelemetry."""

from onceward.tracing.projection import TraceProjection
from onceward.tracing.traces import RunSummary, Traces, TurnPage
from onceward.tracing.turn import Turn

__all__ = ["RunSummary", "TraceProjection", "Traces", "Turn", "TurnPage"]
