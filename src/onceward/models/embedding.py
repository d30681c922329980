"""What an embedder is."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from numpy.typing import NDArray


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def dimensions(self) -> int: ...

    def embed(self, texts: Sequence[str], *, purpose: Literal["query", "document"]) -> NDArray[Any]: ...


def default_embedder() -> Embedder | None:
    return None
