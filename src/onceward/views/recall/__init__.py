"""Recall: the few events most relevant to a query, by words and by meaning.

Cheap scores over the whole memory choose a few hundred candidates, and costlier signals rank those. `search`
takes a query through these steps:

1. `question` finds its terms, identifiers, actors and dates.
2. `query_embedding` embeds it and a small `backlog` of events, between two snapshots.
3. `candidates` applies the filter, and takes the best by `bm25` and by cosine, with their neighbours.
4. `signals` measures each, and `ranking` sums those by the fitted `weights`.
5. With other memories, `score_fusion` puts their scores on one scale.

A query with a period and no topic gets an `overview` instead. Vectors are stored as a byte a dimension. Past
20,000 passages, one bit a dimension (`binary_vectors`) chooses which are compared in full, so only then is
the search approximate.
"""

from onceward.views.recall.projection import RecallProjection
from onceward.views.recall.results import Hit, Indexed, Passage, Recalled
from onceward.views.recall.search import Recall

__all__ = ["Hit", "Indexed", "Passage", "Recall", "RecallProjection", "Recalled"]
