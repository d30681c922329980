"""All that the layers above `Store` and `Memory` may reach behind their public methods.

Nothing here is public, and no other module reads those two classes' private attributes.
"""

from copy import copy
from typing import TYPE_CHECKING

from onceward.extraction.background import Extractor
from onceward.ledger.ledger import Ledger
from onceward.ledger.projection import Projection
from onceward.ledger.scope import Scope
from onceward.ledger.transactions import Transactions
from onceward.memory import Memory
from onceward.models.embedding import Embedder
from onceward.models.tokens import TokenCounter
from onceward.query.sql.workers import Workers
from onceward.store import Store
from onceward.views.recall import Recall
from onceward.wiring import Shared

if TYPE_CHECKING:
    from onceward.context import Asker


def ledger_of(memory: Memory) -> Ledger:
    """For a transaction that several calls join, and for records that are no events."""
    return memory._parts.ledger


def projections_of(memory: Memory) -> list[Projection]:
    """All that forgetting, erasing, retention and `verify` must reach."""
    return memory._parts.projections()


def asker_of(memory: Memory) -> "Asker":
    """`ask` with the options that only an agent's loop needs."""
    return memory._parts.asker


def recall_of(memory: Memory) -> Recall:
    """The search that `recall` and `ask` share."""
    return memory._parts.recall


def transactions_of(owner: Store | Memory) -> Transactions:
    """The store's database, clock and cache of indexes."""
    return _shared(owner).transactions


def token_counter_of(owner: Store | Memory) -> TokenCounter:
    return _shared(owner).count_tokens


def embedder_of(owner: Store | Memory) -> Embedder | None:
    return _shared(owner).embedder


def sql_workers_of(owner: Store | Memory) -> Workers:
    return _shared(owner).workers


def extractor_of(store: Store) -> Extractor:
    return store._shared.extractor


def confined(store: Store, scope: Scope) -> Store:
    """The same store, whose reads across memories take in only the memories in `scope`."""
    narrowed = copy(store)
    narrowed._scope = scope
    return narrowed


def _shared(owner: Store | Memory) -> Shared:
    return owner._shared if isinstance(owner, Store) else owner._parts.shared
