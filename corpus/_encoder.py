"""Sentence vectors from a pretrained transformer, without PyTorch."""

import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from cotopic.corpus._networks import Network, bert_network, onnx_network
from cotopic.runtime import progress, saved

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MAX_WINDOWS = 8

_EXPORTS = {MINILM: "Xenova/all-MiniLM-L6-v2"}  # The same weights, as ONNX.
_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_TEXTS_AT_ONCE = 1024  # Enough that most batches hold one length, and need no padding.
_TOKENS_AT_ONCE = 512  # Few enough that a batch stays in the processor's cache.


@saved("Encoder")
@dataclass(frozen=True)
class Encoder:
    """A sentence-transformers model. Two are equal if they give the same vectors, wherever they are kept.

    A text longer than `window` tokens is cut into equal windows, whose vectors are averaged. Beyond
    `max_windows`, that many are taken at even steps from its start to its end, which bounds its cost.
    """

    source: str = field(compare=False)
    weights: str = field(compare=False)
    sha256: str
    pooling: str
    window: int
    max_windows: int

    @classmethod
    def named(cls, source: str) -> Self:
        """The model in a folder, or of that name on the Hugging Face hub."""
        _check_extra()
        if source.startswith((".", "~")) or Path(source).is_absolute() or Path(source).is_dir():
            source = str(Path(source).expanduser().resolve())
        elif "/" not in source:
            source = f"sentence-transformers/{source}"
        pooling, window = _settings(source)
        weights, path = _first(_EXPORTS.get(source, source), _WEIGHTS)
        return cls(source, weights, _sha256(path), pooling, window, MAX_WINDOWS)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""
        tokeniser, network = _load(self.source, self.weights, self.sha256)
        parts = []
        with progress("Embedding", shown=sys.stderr.isatty(), transient=True) as update:
            for start in range(0, max(len(texts), 1), _TEXTS_AT_ONCE):
                some = [_valid(text) for text in texts[start : start + _TEXTS_AT_ONCE]]

                def tell(share: float, start: int = start, size: int = len(some)) -> None:
                    update(completed=start + share * size, total=len(texts))

                windows = [self._windows(tokeniser, text) for text in some or [""]]
                parts.append(self._pooled(network, windows, tell))
        return np.vstack(parts)[: len(texts)]

    def _windows(self, tokeniser: Any, text: str) -> list[np.ndarray]:
        encoding = tokeniser.encode(text)
        ids = np.array(encoding.ids, np.int64)
        if len(ids) <= self.window:
            return [ids]
        first, last = np.flatnonzero(np.equal(encoding.special_tokens_mask, 0))[[0, -1]]
        head, body, tail = np.split(ids, [first, last + 1])
        pieces = np.array_split(body, -(-len(body) // (self.window - len(head) - len(tail))))
        taken = np.linspace(0, len(pieces) - 1, min(len(pieces), self.max_windows)).round().astype(int)
        return [np.concatenate([head, pieces[i], tail]) for i in taken]

    def _pooled(
        self, network: Network, texts: list[list[np.ndarray]], tell: Callable[[float], None]
    ) -> np.ndarray:
        """Windows of one length run together, so nothing is spent on padding."""
        windows = [window for text in texts for window in text]
        lengths = np.array([len(window) for window in windows])
        order, pooled, done = np.argsort(lengths, kind="stable"), [], 0
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True):
            rows, size = order[lengths[order] == length], max(1, _TOKENS_AT_ONCE // length)
            for start in range(0, count, size):
                tokens = network(np.stack([windows[row] for row in rows[start : start + size]]))
                pooled.append(tokens[:, 0] if self.pooling == "cls" else tokens.mean(axis=1))
                done += len(tokens) * length
                tell(done / lengths.sum())
        starts = np.cumsum([0, *map(len, texts[:-1])])
        sums = np.add.reduceat(np.vstack(pooled)[np.argsort(order)], starts)
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)

    def __repr__(self) -> str:
        return f"Encoder({self.source!r})"


def _check_extra() -> None:
    if missing := [name for name in ("huggingface_hub", "onnxruntime", "tokenizers") if not find_spec(name)]:
        raise ImportError(f"Embedding needs {', '.join(missing)}: pip install 'cotopic[embeddings]'.")


def _valid(text: str) -> str:
    """Without lone surrogates, which the tokeniser refuses."""
    return text.encode(errors="replace").decode()


def _settings(source: str) -> tuple[str, int]:
    """The pooling and the window that the model's makers chose."""
    if source == MINILM:
        return "mean", 256
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in _json(source, "modules.json")}
    modes = []
    if {"Transformer", "Pooling"} == modules.keys() - {"Normalize"}:
        pooling = _json(source, f"{modules['Pooling']}/config.json")
        modes = [_POOLINGS.get(key) for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
        modes = modes or [pooling.get("pooling_mode")]
    if modes not in (["mean"], ["cls"]):
        raise ValueError(
            f"{source} is not a transformer with mean or first-token pooling. "
            f"Pass SentenceTransformer({source!r}) in place of its name."
        )
    return str(modes[0]), _json(source, "sentence_bert_config.json")["max_seq_length"]


@lru_cache(maxsize=1)
def _load(source: str, weights: str, sha256: str) -> tuple[Any, Network]:
    _check_extra()
    from tokenizers import Tokenizer

    home = _EXPORTS.get(source, source)
    _, path = _first(home, [weights])
    if _sha256(path) != sha256:
        raise ValueError(f"The weights of {source} have changed since it made these vectors. Embed again.")
    tokeniser = Tokenizer.from_file(str(_first(home, ["tokenizer.json"])[1]))
    tokeniser.no_padding()
    tokeniser.no_truncation()
    if weights.endswith(".onnx"):
        return tokeniser, onnx_network(path)
    return tokeniser, bert_network(path, _json(home, "config.json"), source)


def _json(source: str, name: str) -> Any:
    return json.loads(_first(source, [name])[1].read_bytes())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _first(source: str, names: Sequence[str]) -> tuple[str, Path]:
    """The first of these files that a model has. The hub is asked only if none is on this machine."""
    if Path(source).is_absolute():
        for name in names:
            if Path(source, name).is_file():
                return name, Path(source, name)
        raise FileNotFoundError(f"{source} is not a sentence-transformers folder: it has no {names[0]}.")
    from huggingface_hub import hf_hub_download

    cause = None
    for offline in (True, False):
        for name in names:
            try:
                return name, Path(hf_hub_download(source, name, local_files_only=offline))
            except Exception as error:  # The hub's errors share no base class across its versions.
                cause = error
    raise OSError(
        f"Could not get {names[0]} of {source} from the Hugging Face hub, and there is no such folder. "
        "Check the name and the network, or download the model elsewhere and give its folder."
    ) from cause
