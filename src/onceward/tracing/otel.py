"""Turns as OpenTelemetry spans, by the conventions for generative AI. No text of a user's is exported."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from onceward.core.errors import Error, needs_extra
from onceward.core.times import to_micros
from onceward.models.caller import Call
from onceward.models.chat import Usage
from onceward.tracing.turn import Turn

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

__all__ = ["export_spans"]

_SPANS_A_REQUEST = 512
# Where the conventions have another name than the library that made the call.
_PROVIDERS: dict[str | None, str] = {
    None: "openai",  # a model that names none is spoken to in OpenAI's form
    "google": "gcp.gemini",
    "google_genai": "gcp.gemini",
    "google-cloud": "gcp.vertex_ai",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


class ExportFailed(Error):
    """The collector did not take the spans."""

    code = "export-failed"


def export_spans(turns: Iterable[Turn], provider: "TracerProvider | None" = None) -> None:
    """Makes an OpenTelemetry span of each turn, model call and tool call, without their text.

    A turn has one timestamp, so its calls are laid end to end: lengths are measured, and starts are not.

    Args:
        turns: Turns, or the lines of a trace.
        provider: Your tracer provider. By default the global one.

    Examples:
        >>> _ = export_spans(memory.traces.turns())
    """
    with needs_extra("otel", "Exporting to OpenTelemetry"):
        from opentelemetry import trace

    tracer = trace.get_tracer("onceward", tracer_provider=provider)

    def start(name: str, at: int, kind: Any, attributes: dict[str, Any], parent: Any = None) -> Any:
        known = {key: value for key, value in attributes.items() if value is not None}
        context = parent and trace.set_span_in_context(parent)
        span = tracer.start_span(name, context, kind, known, start_time=at)
        if "error.type" in known:
            span.set_status(trace.StatusCode.ERROR)
        return span

    for turn in turns:
        began = now = 1000 * to_micros(turn.at)
        root = start("invoke_agent onceward", now, trace.SpanKind.INTERNAL, _of_turn(turn))
        for call in turn.calls:
            span = start(f"chat {call.model}", now, trace.SpanKind.CLIENT, _of_call(call, turn), root)
            now += round(1e6 * call.latency_ms)
            span.end(now)
        for use in turn.tools:
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": use.name,
                "gen_ai.tool.call.id": use.id,
                "onceward.step": use.step,
                "error.type": use.error,
            }
            start(f"execute_tool {use.name}", now, trace.SpanKind.INTERNAL, attributes, root).end(now)
        root.end(max(now, began + round(1e6 * turn.latency_ms)))


def send_spans(turns: Iterable[Turn], url: str) -> int:
    """Sends the spans to a collector by OTLP over HTTP, and returns how many."""
    with needs_extra("otel", "Exporting to OpenTelemetry"):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    # The SDK's processors only log a failed export, so the spans are gathered first and sent from here.
    gathered = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource.create({"service.name": "onceward"}))
    provider.add_span_processor(SimpleSpanProcessor(gathered))
    export_spans(turns, provider)
    spans = gathered.get_finished_spans()
    exporter = OTLPSpanExporter(url.rstrip("/").removesuffix("/v1/traces") + "/v1/traces")
    for start in range(0, len(spans), _SPANS_A_REQUEST):
        if exporter.export(spans[start : start + _SPANS_A_REQUEST]) is not SpanExportResult.SUCCESS:
            raise ExportFailed(f"the collector took {start:,} of {len(spans):,} spans")
    return len(spans)


def _of_turn(turn: Turn) -> dict[str, Any]:
    # Usage is on the calls alone, or a backend that adds up spans would count it twice.
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "onceward",
        "gen_ai.agent.name": "onceward",
        "gen_ai.conversation.id": _conversation(turn),
        "onceward.run": turn.run.id,
        "onceward.turn": turn.turn,
        "onceward.status": turn.status,
        "onceward.fallbacks": [note.cause for note in turn.fallbacks] or None,
        "error.type": turn.error.cause if turn.error else None if turn.status == "finished" else turn.status,
    }


def _conversation(turn: Turn) -> str | None:
    return None if turn.run.mode == "calls" else turn.thread


def _of_call(call: Call, turn: Turn) -> dict[str, Any]:
    usage: Usage | None = call.usage
    server = urlsplit(f"//{call.server or ''}")
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(call.provider, call.provider),
        "gen_ai.conversation.id": _conversation(turn),
        "server.address": server.hostname,
        "server.port": server.port or (443 if server.hostname else None),
        "gen_ai.request.model": call.model,
        "gen_ai.request.max_tokens": call.max_tokens,
        "gen_ai.request.temperature": call.temperature,
        "gen_ai.request.seed": call.seed,
        "gen_ai.usage.input_tokens": usage and usage.input_tokens,
        "gen_ai.usage.output_tokens": usage and usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage and usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage and usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage and usage.reasoning_tokens,
        "onceward.purpose": call.purpose,
        "onceward.attempt": call.attempt,
        "onceward.cost_usd": call.cost_usd,
        "error.type": call.cause,
    }
