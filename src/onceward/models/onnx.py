"""Embedders and rerankers that run on this machine, from an ONNX file and its `tokenizer.json`."""

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from onceward.core.errors import InvalidInput, ModelUnavailable
from onceward.models.embedding import Embedder, Purpose, Vectors, normalized

Input = str | tuple[str, str]
Result = TypeVar("Result")
DEFAULT_FILE = "onnx/model.onnx"
_RETRY_SECONDS = 30
_MOST_THREADS = 8
# The first and the last token only mark the ends of a text.
_BETWEEN_THE_ENDS = slice(1, -1)
_LATIN = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")


class OnnxEmbedder:
    """A sentence embedder that runs on this machine. It loads on first use.

    If it cannot, a call raises an `Error` with the code "model-unavailable", and recall goes by words.

    Args:
        source: A folder, or a repository of the Hugging Face hub, with a `tokenizer.json`.
        file: The ONNX file within it.
        name: Is stored with the vectors. By default it follows from the source.
        dimensions: Saves loading the model to learn them.
        pooling: "mean" or "first".
        query_prefix: For a model that was trained with prefixes, such as E5.
        document_prefix: Likewise.
        max_tokens: Longer texts are cut.
        related_above: The cosine below which a text has nothing to do with a query, by default 0.2. Models
            such as E5 give every pair a high cosine, and need more.
        latin_only: Says that the model cannot read other scripts.

    Examples:
        >>> embedder = OnnxEmbedder("intfloat/e5-small-v2", query_prefix="query: ", related_above=0.8)
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        file: str = DEFAULT_FILE,
        name: str | None = None,
        dimensions: int | None = None,
        pooling: Literal["mean", "first"] = "mean",
        query_prefix: str = "",
        document_prefix: str = "",
        max_tokens: int = 256,
        related_above: float | None = None,
        latin_only: bool = False,
    ) -> None:
        if pooling not in ("mean", "first"):
            raise InvalidInput(f"pooling must be 'mean' or 'first', not {pooling!r}")
        options = ([f"pooling={pooling}"] if pooling != "mean" else []) + (
            [repr(document_prefix)] if document_prefix else []
        )
        self.name = name or " ".join([f"{os.fspath(source)}/{file}", *options])
        self.related_above = related_above
        self._model = _Model(os.fspath(source), file, max_tokens)
        self._dimensions = dimensions
        self._pooling = pooling
        self._prefixes = {"query": query_prefix, "document": document_prefix}
        self._latin_only = latin_only

    @property
    def dimensions(self) -> int:
        if self._dimensions is None:
            self._dimensions = len(self._pooled("size"))
        return self._dimensions

    def reads(self, text: str) -> bool:
        """Tells whether the model knows the script of this `text`."""
        if not self._latin_only or text.isascii():
            return True
        return 2 * len(_LATIN.findall(text)) >= sum(map(str.isalpha, text))

    def embed(self, texts: Sequence[str], *, purpose: Purpose) -> Vectors:
        """Returns a row for each of `texts`. `purpose` is "query" or "document"."""
        vectors = _on_every_core(self._pooled, [self._prefixes[purpose] + text for text in texts])
        return normalized(np.array(vectors)) if vectors else np.empty((0, self.dimensions), np.float32)

    def tokenize(self, text: str, *, purpose: Purpose) -> list[str]:
        return self._model.tokens(self._prefixes[purpose] + text)[_BETWEEN_THE_ENDS]

    def embed_tokens(self, texts: Sequence[str], *, purpose: Purpose) -> list[Vectors]:
        outputs = _on_every_core(self._model.run, [self._prefixes[purpose] + text for text in texts])
        if any(output.ndim != 2 for output in outputs):
            raise ModelUnavailable(f"{self.name} gives one vector for a whole text")
        # A text with no token of its own still gets a row, so that it can be compared.
        return [normalized(output[_BETWEEN_THE_ENDS] if len(output) > 2 else output) for output in outputs]

    def _pooled(self, text: str) -> NDArray[Any]:
        output = self._model.run(text)
        if output.ndim == 1:
            return output
        return np.asarray(output.mean(axis=0) if self._pooling == "mean" else output[0])

    def __repr__(self) -> str:
        return f"<OnnxEmbedder {self.name}>"


class OnnxReranker:
    """A cross-encoder that runs on this machine. `source`, `file` and `max_tokens` are as for `OnnxEmbedder`.

    Examples:
        >>> reranker = OnnxReranker("Xenova/ms-marco-MiniLM-L-6-v2")
    """

    def __init__(
        self, source: str | os.PathLike[str], *, file: str = DEFAULT_FILE, max_tokens: int = 512
    ) -> None:
        self._model = _Model(os.fspath(source), file, max_tokens)

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        """Returns a score for each of `texts`: the higher, the better it fits the `query`."""
        outputs = _on_every_core(self._model.run, [(query, text) for text in texts])
        if any(output.ndim != 1 for output in outputs):
            raise ModelUnavailable(f"{self._model.source} is no cross-encoder: it gives no score for a pair")
        return [float(output[-1]) for output in outputs]


class _Model:
    def __init__(self, source: str, file: str, max_tokens: int) -> None:
        self.source = source
        self._file = file
        self._max_tokens = max_tokens
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any, list[str]] | None = None
        self._failure = ""
        self._retry_at = 0.0

    def run(self, text: Input) -> NDArray[Any]:
        """One text at a time: a quantized model's output depends on what shares its batch."""
        session, tokenizer, inputs = self._loaded or self._load()
        encoding = (
            tokenizer.encode(*text) if _is_old(tokenizer) and type(text) is tuple else tokenizer.encode(text)
        )
        given = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        feed = {name: np.array([given[name]], np.int64) for name in inputs}
        return np.asarray(session.run(None, feed)[0][0])

    def tokens(self, text: str) -> list[str]:
        tokenizer = (self._loaded or self._load())[1]
        return [tokenizer.id_to_token(token) for token in tokenizer.encode(text).ids]

    def _load(self) -> tuple[Any, Any, list[str]]:
        with self._lock:
            if self._loaded:
                return self._loaded
            # Without a pause, every recall would wait for a hub that is out of reach.
            if time.monotonic() < self._retry_at:
                raise ModelUnavailable(self._failure)
            try:
                _check_runtime()
                session = _session_with_weights(self.source, self._file)
                tokenizer = _tokenizer(_fetch(self.source, "tokenizer.json"), self._max_tokens)
            except Exception as error:
                reason = str(error).strip().partition("\n")[0]
                self._failure = f"the model {self.source} could not be loaded: {reason}"
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                raise ModelUnavailable(self._failure) from error
            self._loaded = session, tokenizer, [given.name for given in session.get_inputs()]
            return self._loaded


def _check_runtime() -> None:
    """Raises if onnxruntime is missing, so that no model is fetched in vain."""
    if find_spec("onnxruntime") is None:
        raise ModuleNotFoundError(
            "onnxruntime is not installed, and some platforms have none; install it, or use a hosted model"
        )


def _session_with_weights(source: str, file: str) -> Any:
    """A large model keeps its weights in other files, such as `model.onnx_data`, which it names."""
    path = _fetch(source, file)
    try:
        return _session(path)
    except Exception:
        # Only now, since the search reads the whole file.
        if not (names := _external_files(Path(path).read_bytes())):
            raise
    for name in names:
        _fetch(source, str(PurePosixPath(file).parent / name))
    return _session(path)


def _external_files(model: bytes) -> set[str]:
    """Finds the names of the weight files that an ONNX model refers to.

    In the protocol buffer each is the key "location", and then a value with its length in one byte.
    """
    entries = re.finditer(rb"\n\x08location\x12([\x01-\x7f])", model)
    names = {model[entry.end() : entry.end() + entry[1][0]].decode(errors="replace") for entry in entries}
    return {name for name in names if re.fullmatch(r"\w[\w.-]*", name)}


def _fetch(source: str, file: str) -> str:
    folder = Path(source).expanduser()
    if folder.is_dir() or folder.is_absolute() or source.startswith("."):
        if not (folder / file).is_file():
            raise FileNotFoundError(f"there is no file {folder / file}")
        return str(folder / file)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # A copy that is here already is used as it is: no request, and no new revision under the same name.
    if cached := _in_hub_cache(source, file):
        return str(cached)
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # This fails at once with no network, where the download would try again for half a minute.
    get_hf_file_metadata(hf_hub_url(source, file))
    return str(hf_hub_download(source, file))


def _in_hub_cache(source: str, file: str) -> Path | None:
    """Looks in the hub's cache by its layout, since importing its client is a quarter of a short process."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, f"models--{source.replace('/', '--')}")
    if not (main := repository / "refs" / "main").is_file():
        return None
    path = repository / "snapshots" / main.read_text().strip() / file
    return path if path.is_file() else None


def _session(path: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _tokenizer(path: str, max_tokens: int) -> Any:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    if _is_old(tokenizer):
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_tokens)
        return tokenizer
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(max_length=max_tokens)
    return tokenizer.compile()


def _is_old(tokenizer: Any) -> bool:
    """Whether it is of tokenizers before 1.0, which changed the API."""
    return hasattr(tokenizer, "enable_truncation")


def _on_every_core(work: Callable[[Any], Result], inputs: Sequence[Input]) -> list[Result]:
    if len(inputs) < 4:
        return [work(item) for item in inputs]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, inputs))


def default_embedder() -> Embedder:
    """all-MiniLM-L6-v2, quantized (23 MB). Nothing is fetched or loaded until a text is embedded."""

    return OnnxEmbedder(
        "Xenova/all-MiniLM-L6-v2",
        file="onnx/model_quantized.onnx",
        dimensions=384,
        related_above=0.25,
        latin_only=True,
    )
