"""Reads a question, and packs an answer."""

from onceward.context.answer import Answer, Section
from onceward.context.asker import Asker
from onceward.context.settling import Settled

__all__ = ["Answer", "Asker", "Section", "Settled"]
