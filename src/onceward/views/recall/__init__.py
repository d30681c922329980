"""Recall: the few events most relevant to a query, by words and by meaning."""

from onceward.views.recall.projection import RecallProjection
from onceward.views.recall.results import Hit, Indexed, Passage, Recalled
from onceward.views.recall.search import Recall

__all__ = ["Hit", "Indexed", "Passage", "Recall", "RecallProjection", "Recalled"]
