"""An embedder behind OpenAI's `/embeddings`, which Ollama, vLLM and llama.cpp also serve."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from onceward.core.errors import InvalidInput, ModelUnavailable, needs_extra
from onceward.core.values import check_name, check_whole
from onceward.models.embedding import Purpose, Vectors
from onceward.models.urls import OPENAI_URL, azure_headers, split_url

if TYPE_CHECKING:
    import httpx

_TEXTS_A_REQUEST = 64
_QUERY_CHARACTERS = 2_000
_PAUSES_SECONDS = (0.5, 2.0)
_WORTH_RETRYING = (429, 500, 502, 503, 504)


class OpenAIEmbedder:
    """An embedder on any server of OpenAI's `/embeddings`. Every text is sent there.

    The key is ONCEWARD_EMBEDDER_KEY; OPENAI_API_KEY is sent only to OpenAI. `query_prefix`,
    `document_prefix`, `related_above` and failures are as for `OnnxEmbedder`.

    Args:
        name: The server's name for the model.
        url: The server's address.
        dimensions: Asks the server for shorter vectors.
        timeout_seconds: For each request.

    Examples:
        >>> embedder = OpenAIEmbedder("nomic-embed-text", url="http://127.0.0.1:11434/v1")
    """

    def __init__(
        self,
        name: str,
        *,
        url: str = OPENAI_URL,
        dimensions: int | None = None,
        query_prefix: str = "",
        document_prefix: str = "",
        related_above: float | None = None,
        timeout_seconds: float = 30.0,
    ) -> None:
        with needs_extra("http", "An embeddings endpoint"):
            import httpx

        self._model = check_name(name, "an embedder's name")
        self.name = f"{name} {document_prefix!r}" if document_prefix else name
        self.related_above = related_above
        parts = split_url(url, "an embedder's")
        base = parts._replace(path=parts.path.removesuffix("/embeddings"))
        self._url = base._replace(path=f"{base.path}/embeddings").geturl()
        self._key = _key(base.geturl())
        self._asked_dimensions = None if dimensions is None else check_whole(dimensions, "dimensions", 1)
        self._dimensions = dimensions
        self._prefixes = {"query": query_prefix, "document": document_prefix}
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._client = httpx.Client(
            headers=headers | azure_headers(parts, self._key), timeout=timeout_seconds
        )

    @property
    def dimensions(self) -> int:
        return self._dimensions or int(self.embed(["size"], purpose="query").shape[1])

    def embed(self, texts: Sequence[str], *, purpose: Purpose) -> Vectors:
        """Returns a row for each of `texts`. `purpose` is "query" or "document"."""
        if not texts:
            return np.empty((0, self.dimensions), np.float32)
        # A server refuses a text that is past its limit, where a local model reads the start of it.
        limit = _QUERY_CHARACTERS if purpose == "query" else None
        inputs = [self._prefixes[purpose] + text[:limit] for text in texts]
        # Someone waits for a query's vector, so only documents are tried again.
        pauses = _PAUSES_SECONDS if purpose == "document" else ()
        batches = (
            inputs[start : start + _TEXTS_A_REQUEST] for start in range(0, len(inputs), _TEXTS_A_REQUEST)
        )
        vectors = np.concatenate([_vectors_in(self._post(batch, pauses), len(batch)) for batch in batches])
        self._dimensions = self._dimensions or vectors.shape[1]
        return vectors

    def _post(self, inputs: list[str], pauses: Sequence[float]) -> "httpx.Response":
        import httpx

        body: dict[str, Any] = {"model": self._model, "input": inputs, "encoding_format": "float"}
        if self._asked_dimensions:
            body["dimensions"] = self._asked_dimensions
        try:
            response = self._client.post(self._url, json=body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ModelUnavailable(f"the embeddings endpoint was not reached: {error!r}") from error
        if response.status_code in _WORTH_RETRYING and pauses:
            time.sleep(pauses[0])
            return self._post(inputs, pauses[1:])
        if response.status_code != 200:
            # A server may quote the key that it refused.
            said = response.text.replace(self._key, "[key]") if self._key else response.text
            raise ModelUnavailable(f"the embeddings endpoint answered {response.status_code}: {said[:200]!r}")
        return response

    def __repr__(self) -> str:
        return f"<OpenAIEmbedder {self.name}>"


def _key(url: str) -> str:
    key = os.environ.get("ONCEWARD_EMBEDDER_KEY", "").strip()
    if url == OPENAI_URL and not (key := key or os.environ.get("OPENAI_API_KEY", "").strip()):
        raise InvalidInput("set OPENAI_API_KEY, or give the URL of another embeddings endpoint")
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput("the embedder's key in the environment holds a character that no key has")
    return key


def _vectors_in(response: "httpx.Response", count: int) -> Vectors:
    try:
        items = response.json()["data"]
        # Gemini leaves out an index of 0, and some servers every index.
        are_numbered = any(item.get("index") for item in items)
        by_index = {
            (item.get("index") or 0) if are_numbered else place: item["embedding"]
            for place, item in enumerate(items)
        }
        vectors = np.array([by_index[index] for index in range(count)], np.float32)
        return vectors.reshape(count, vectors.shape[1])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelUnavailable(
            "the embeddings endpoint's reply does not hold a vector for each text"
        ) from error
