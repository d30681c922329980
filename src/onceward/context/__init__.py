"""Reads a question, and packs an answer."""

from typing import TYPE_CHECKING

from onceward.core.lazy_imports import lazy_names

if TYPE_CHECKING:
    from onceward.context.answer import Answer, Section
    from onceward.context.asker import Asker

__all__ = ["Answer", "Asker", "Section"]

# Imported on first use, so that packing alone does not pay for the reader of questions.
if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, {"answer": ("Answer", "Section"), "asker": ("Asker",)})
