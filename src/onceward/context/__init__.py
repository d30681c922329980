"""Gathers and packs an answer.

`asker` has `onceward.english` read the question, and `readings` runs what it finds and judges whether that is
exact. Exact or not, the answer needs context: `evidence` finds the events, `knowledge` and `profile` the
facts, and `outdated` marks what no longer holds. `packing` fits those into a token budget, in labelled
sections that say what they left out. `lines` puts each stored text on one escaped line, so that it cannot
forge a section or a source.
"""

from typing import TYPE_CHECKING

from onceward.core.lazy_imports import lazy_names

if TYPE_CHECKING:
    from onceward.context.answer import Answer, Section
    from onceward.context.asker import Asker

__all__ = ["Answer", "Asker", "Section"]

# Imported on first use, so that packing alone does not pay for the reader of questions.
if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, {"answer": ("Answer", "Section"), "asker": ("Asker",)})
