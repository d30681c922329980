"""Reads a question, and packs an answer."""

from onceward.context.answer import Answer, Section
from onceward.context.asker import Asker

__all__ = ["Answer", "Asker", "Section"]
