"""The one place where the parts of a memory are made and joined."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from onceward.core.results import Note
from onceward.extraction.background import Extractor
from onceward.extraction.progress import has_run, standing_notes
from onceward.ledger.blobs import BlobProjection
from onceward.ledger.ledger import Ledger
from onceward.ledger.projection import Projection
from onceward.ledger.records import RecordProjection
from onceward.ledger.stored_responses import ResponseProjection
from onceward.ledger.transaction import Transaction
from onceward.ledger.transactions import Transactions
from onceward.models.embedding import Embedder
from onceward.models.reranking import Reranker
from onceward.models.tokens import TokenCounter
from onceward.query.sql.workers import Workers
from onceward.query.statistics import Statistics
from onceward.views.occurrences import OccurrenceProjection
from onceward.views.recall import Recall, RecallProjection
from onceward.views.state import State, StateProjection
from onceward.views.state.extracted import HAS_EXTRACTED
from onceward.views.state.waiting import WaitingProposalsProjection
from onceward.views.statistics import StatisticsProjection

if TYPE_CHECKING:
    from onceward.actions import Actions
    from onceward.context import Asker
    from onceward.playbook import Playbook
    from onceward.query.executor import Executor
    from onceward.query.sql.engine import SqlEngine
    from onceward.tracing import Traces

# These follow every append, inside its transaction.
_APPEND_PROJECTIONS = (
    StateProjection(),
    WaitingProposalsProjection(),
    StatisticsProjection(),
    OccurrenceProjection(),
)


@dataclass(frozen=True)
class Shared:
    """What the memories of one store have in common."""

    transactions: Transactions
    new_id: Callable[[], str]
    embedder: Embedder | None
    reranker: Reranker | None
    count_tokens: TokenCounter
    workers: Workers

    @cached_property
    def extractor(self) -> Extractor:
        # It must not hold this object, or a store that is dropped unclosed would keep its threads for good.
        ledger = partial(
            Ledger, transactions=self.transactions, projections=_APPEND_PROJECTIONS, new_id=self.new_id
        )
        extractor = Extractor(self.transactions, ledger, self.count_tokens)
        weakref.finalize(self, extractor.abandon)
        return extractor


class Parts:
    """One memory's parts. Those that few calls need are imported on first use, to keep start-up short."""

    def __init__(self, shared: Shared, name: str) -> None:
        self.shared = shared
        self.ledger = Ledger(name, shared.transactions, _APPEND_PROJECTIONS, shared.new_id)
        self.state = State(self.ledger)
        self.stats = Statistics(self.ledger)
        self.recall = Recall(self.ledger, shared.embedder, shared.reranker)

    @cached_property
    def actions(self) -> "Actions":
        from onceward.actions import Actions

        return Actions(self.ledger, self.state)

    @cached_property
    def playbook(self) -> "Playbook":
        from onceward.playbook import Playbook

        return Playbook(self.ledger, self.shared.embedder, self.shared.count_tokens)

    @cached_property
    def traces(self) -> "Traces":
        from onceward.tracing import Traces

        return Traces(self.ledger)

    @cached_property
    def sql(self) -> "SqlEngine":
        from onceward.query.sql.engine import SqlEngine

        return SqlEngine(self.ledger, self.shared.workers, self._operations)

    def _operations(self, tx: Transaction) -> list[dict[str, Any]]:
        from onceward.actions.queries import table_rows

        return table_rows(tx)

    @cached_property
    def executor(self) -> "Executor":
        from onceward.query.executor import Executor

        return Executor(self.ledger, self.state, self.sql, self._is_extracted_from)

    @cached_property
    def asker(self) -> "Asker":
        from onceward.context import Asker

        return Asker(
            self.ledger,
            self.recall,
            self.executor,
            self.state,
            self.actions,
            self.shared.embedder,
            self.shared.count_tokens,
            self._extraction_notes,
        )

    def _is_extracted_from(self, tx: Transaction) -> bool:
        return self.shared.extractor.model is not None or has_run(tx) or bool(tx.setting(HAS_EXTRACTED))

    def _extraction_notes(self, tx: Transaction) -> Sequence[Note]:
        return standing_notes(tx, is_automatic=self.shared.extractor.model is not None)

    def projections(self) -> list[Projection]:
        """All that forgetting, erasing, retention and `verify` must reach."""
        from onceward.actions.projection import ActionsProjection
        from onceward.playbook.projection import PlaybookProjection
        from onceward.tracing import TraceProjection

        return [
            *_APPEND_PROJECTIONS,
            RecallProjection(),
            ActionsProjection(),
            PlaybookProjection(),
            TraceProjection(),
            ResponseProjection(),
            BlobProjection(),
            RecordProjection(),
        ]
