"""One stream of events, four families of questions, and how each mechanism does on them."""

from onceward.lab.canyon.exam import Exam
from onceward.lab.canyon.scoring import Score, score

__all__ = ["Exam", "Score", "score"]
