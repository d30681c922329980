"""The causes that a `Note` can have. `docs/causes.md` says what each means.

Programs branch on them, so none is ever removed or respelt. Reuse one that fits before adding another.
"""

from typing import Literal, cast

Cause = Literal[
    # Any result
    "cut", "more", "over-budget", "incomplete", "forgotten", "expired", "replaced", "redacted", "unknown-id",
    "unknown-memory", "unknown-kind", "unknown-tag", "unknown-field", "unknown-subject", "unknown-value",
    "unknown-action", "unknown-lesson", "clock-ahead", "clock-behind", "long-overdue",
    # Storing and forgetting
    "empty-message", "fed-back", "unknown-part", "authority", "corrected-by", "repeated", "withheld",
    "related", "left-in-data", "not-scrubbed", "unfinished", "repaired", "archive-differs",
    # Questions and statistics
    "guessed", "uncertain-reading", "ambiguous", "not-understood", "reading-failed", "switched-off",
    "model-reading", "model-failed", "not-traced", "documents", "no-match", "several-matches", "tie",
    "missing-field", "no-group", "empty-groups", "no-time", "no-interval", "mixed-types", "blank-values",
    "not-finite", "group-value", "renamed-field",
    # Recall and the window
    "nothing-relevant", "no-such-id", "embedder-unavailable", "embedder-mismatch", "no-embedder",
    "unread-language", "words-only", "vectors-missing", "not-embedded", "reranker-unavailable",
    "not-thorough", "long-query", "own-memory-only", "unpaired-tool-call", "not-carried-over", "text-only",
    "opening-added",
    # Facts
    "unset", "retracted", "ended", "too-old", "stale", "pending-proposals", "waiting", "unknown-facts",
    "other-subjects", "facts-by-name", "schema-misfit", "owner-unknown",
    # Extraction
    "extracted", "unread", "skipped", "set-aside", "extraction-failed", "smaller-batches", "not-committed",
    "quote-not-found", "unknown-message", "not-asserted", "not-past", "not-yet", "already-known", "old-news",
    "not-in-force", "second-value", "unwanted-field",
    # Actions
    "repeat", "attached", "in-progress", "done-before", "pending", "backing-off", "not-due", "held",
    "sends-held", "approval-asked", "denied", "stopped", "refused", "key-refused", "no-effect", "no-answer",
    "lease-expired", "absent", "found", "lookup-failed", "receipt", "receipt-not-json", "receipt-rejected",
    "contradicted", "no-resend", "needs-a-person", "other-identity", "not-reconciled", "resolved-completed",
    "resolved-refused", "resolved-not-sent", "superseded", "repeat-allowed", "compensation", "compensated",
    "unresolved-operation", "operations-held", "operations-cut", "unresolved-cut", "cap-uncountable",
    "callback-failed", "cursor-ahead",
    # Models and agents
    "rate-limit", "timeout", "connection", "server-error", "auth", "quota", "unknown-model", "bad-request",
    "error-body", "model-raised", "invalid-input", "overflow", "small-context", "results-dropped", "refusal",
    "cut-off", "empty-reply", "malformed-reply", "no-json", "bad-json", "cut-off-json", "ambiguous-json",
    "wrong-shape", "not-sent", "retried", "resumed", "interrupted", "corrected", "step-limit",
    "unshown-citation", "script-ended", "replay-mismatch",
    # Imports
    "encoding-guessed", "date-order", "zone-assumed", "thousands", "new-year", "clock-change",
    "branch-guessed", "chat-name-guessed", "undated", "time-unused", "time-inherited", "time-borrowed",
    "time-adjusted", "time-left-over", "time-quoted", "lines-joined", "no-events", "no-text", "unrecognised",
    "partial-export", "mixed-column", "missing-values", "kept-as-text", "signed", "unit-dropped",
    "repeated-column", "not-calculated", "too-many-fields", "characters-replaced", "masked", "shortened",
    "media-named", "speaker-unknown", "expiring", "already-stored", "completed", "behind", "not-stored",
    "document-changed", "document-gone", "document-refused", "same-name", "pages-without-text",
    "parts-not-read", "front-matter",
    # Lessons and task lists
    "awaiting-approval", "outranked", "malformed", "failed-attempt", "placeholder", "collapse", "unchanged",
    "inactive-lesson", "forgotten-source", "already-rejected", "already-retired", "same-task", "not-counted",
    "retired", "merged", "validated", "rolled-back", "not-rolled-back", "no-sheet", "fallback", "unverified",
    "earlier-lessons", "not-learnt", "taken-over", "unscored", "scorer", "ambiguous-target", "unpaired",
    "targets-differ", "gated-on-targets", "not-contained", "no-memory-limit", "code-failed", "code-timeout",
    "code-output-limit",
    # Runs and the lab
    "crash", "not-finished", "no-checks", "replayed", "unused-recordings", "no-recorded-outcome",
    "foreign-trace", "no-input", "unknown-cost", "settings-differ", "other-reference", "held-apart",
    "too-few-clean", "not-modelled", "not-tested", "no-questions", "short-history", "unanswered",
    "wrong-answers", "answers-differ",
]  # fmt: skip


def passed_on(cause: str) -> Cause:
    """A cause that arrives as text: from a model, which may be a user's own, a webhook, or a stored row."""
    return cast(Cause, cause)
