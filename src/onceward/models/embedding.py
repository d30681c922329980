"""What an embedder is, and the default one."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from onceward.core.errors import ModelUnavailable

Purpose = Literal["query", "document"]
Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Turns texts into vectors, a row each. `name` is stored with them, so that two models are never mixed.

    Recall also uses these members where an embedder has them:

    - `related_above`: the cosine below which a text has nothing to do with a query;
    - `reads(text)`: whether the model knows the text's language.
    """

    @property
    def name(self) -> str: ...

    @property
    def dimensions(self) -> int: ...

    def embed(self, texts: Sequence[str], *, purpose: Purpose) -> NDArray[Any]: ...


@runtime_checkable
class TokenEmbedder(Protocol):
    """What `thorough=True` needs of an embedder."""

    def tokenize(self, text: str, *, purpose: Purpose) -> Sequence[str]: ...

    def embed_tokens(self, texts: Sequence[str], *, purpose: Purpose) -> Sequence[Vectors]:
        """A matrix for each text, with a unit vector for each token that `tokenize` gives."""


def unit_vectors(embedder: Embedder, texts: Sequence[str], purpose: Purpose) -> Vectors:
    """The embedder's vectors, checked and of length one. Any failure of it is a `ModelUnavailable`."""
    try:
        vectors = np.asarray(embedder.embed(texts, purpose=purpose), np.float32)
        wanted = (len(texts), embedder.dimensions)
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ModelUnavailable(f"the embedder failed with {type(error).__name__}: {error}") from error
    if vectors.shape != wanted:
        raise ModelUnavailable(f"the embedder returned an array of shape {vectors.shape}, not {wanted}")
    if not np.isfinite(vectors).all():
        raise ModelUnavailable("the embedder returned numbers that are not finite")
    return normalized(vectors)


def normalized(vectors: NDArray[Any]) -> Vectors:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-12)[:, None], np.float32)
