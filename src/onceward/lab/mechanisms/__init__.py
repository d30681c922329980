"""The single mechanisms that memories are made of, each as a system of the lab, and Onceward beside them."""

from functools import partial

from onceward.core.errors import InvalidInput
from onceward.lab.mechanisms.base import Design, Mechanism
from onceward.lab.mechanisms.digests import Sketch, State, Summary
from onceward.lab.mechanisms.verbatim import Replay, Retrieval, Window
from onceward.lab.product import Onceward
from onceward.lab.protocol import Factory

__all__ = ["Design", "built_in"]

PRODUCT = "onceward"
MECHANISMS: dict[str, type[Mechanism]] = {
    "replay": Replay,
    "window": Window,
    "retrieval": Retrieval,
    "summary": Summary,
    "state": State,
    "sketch": Sketch,
}
NAMES = (*MECHANISMS, PRODUCT)


def built_in(name: str, design: Design | None = None) -> Factory:
    """The factory of a single mechanism, or of "onceward"."""
    if name not in NAMES:
        raise InvalidInput(
            f"no built-in system is named {name!r}; choose from {', '.join(NAMES)}, or give MODULE:FACTORY"
        )
    return Onceward if name == PRODUCT else partial(MECHANISMS[name], design=design or Design())
