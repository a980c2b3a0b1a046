"""Sentence vectors from a pretrained transformer, without PyTorch."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from posixpath import dirname, join, normpath
from typing import Any, Self

import numpy as np

from cotopic.corpus._hub import ModelFiles
from cotopic.corpus._networks import Network, bert_network, external_files, is_plain_bert, onnx_network
from cotopic.corpus._rows import unit
from cotopic.runtime import progress_if_slow, saved, warn

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MAX_WINDOWS = 8  # bounds a long text's cost, and still covers 2,048 tokens with the default model
MAX_UNKNOWN = 0.5  # A text that is mostly unknown tokens gets no vector.

_MINILM_EXPORT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"  # its weights as ONNX
_ONNX_FILES, _SAFETENSORS = ("onnx/model.onnx", "model.onnx"), "model.safetensors"
_FROM_POSITION_2 = ("camembert", "mpnet", "roberta", "xlm-roberta")  # They keep two positions for padding.
_NO_LIMIT = 10**9  # A tokeniser with no limit states a huge one.
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
_TEXTS_AT_ONCE = 1024  # Enough that most batches hold one length, and need no padding.
_TOKENS_AT_ONCE = 512  # Few enough that a batch stays in the processor's cache.


@saved("Encoder")
@dataclass(frozen=True)
class Encoder:
    """A sentence-transformers model. Two are equal if they are the same model, wherever they are kept.

    A text longer than `window` tokens is cut into equal windows, whose vectors are averaged. Beyond
    `max_windows`, that many are taken at even steps from its start to its end, which bounds its cost.

    A text with more than `max_unknown` of its characters in a script that the model lacks gets zeros, which
    means that it has no vector. The model's own vector would reflect only the text's length.
    """

    source: str = field(compare=False)
    weights: str = field(compare=False)
    sha256: str
    pooling: str
    window: int
    max_windows: int
    lowers_case: bool = False
    max_unknown: float = field(default=1.0, compare=False)
    revision: str | None = field(default=None, compare=False)
    subfolder: str = field(default="", compare=False)
    external: tuple[str, ...] = field(default=(), compare=False)  # further files of weights

    @classmethod
    def named(cls, source: str) -> Self:
        """Return the encoder in a folder, or the one of that name on the Hugging Face hub."""
        _check_extra()
        if source.startswith((".", "~")) or Path(source).is_absolute() or Path(source).is_dir():
            source = str(Path(source).expanduser().resolve())
        elif "/" not in source:
            source = f"sentence-transformers/{source}"
        files = _files(source)
        if source == MINILM:  # Its export has none of sentence-transformers' settings.
            subfolder, pooling, window, lowers_case, weights = "", "mean", 256, False, _ONNX_FILES[0]
        else:
            subfolder, pooling = _layout(files)
            settings = files.json(join(subfolder, "sentence_bert_config.json"), optional=True)
            config = files.json(join(subfolder, "config.json"), optional=True)
            window = settings.get("max_seq_length") or _window(files, subfolder, config)
            lowers_case, weights = bool(settings.get("do_lower_case")), _weights(files, subfolder, config)
        external = _external(files, weights)
        return cls(
            source,
            weights,
            _sha256(files, weights, *external),
            pooling,
            window,
            MAX_WINDOWS,
            lowers_case=lowers_case,
            max_unknown=MAX_UNKNOWN,
            revision=files.revision,
            subfolder=subfolder,
            external=external,
        )

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each text, or zeros for one that the model cannot read."""
        tokeniser, network = _load(self)
        parts, unknown_shares = [], []
        with progress_if_slow("Embedding") as update:
            for start in range(0, max(len(texts), 1), _TEXTS_AT_ONCE):
                some = [_valid(text) for text in texts[start : start + _TEXTS_AT_ONCE]]

                def report(share: float, start: int = start, size: int = len(some)) -> None:
                    update(completed=start + share * size, total=len(texts))

                windows = []
                for text in some or [""]:
                    encoding = tokeniser.encode(text.lower() if self.lowers_case else text)
                    windows.append(self._windows(encoding))
                    unknown_shares.append(_unknown_share(tokeniser, encoding))
                parts.append(self._pooled(network, windows, report))
        vectors, unread = np.vstack(parts), np.greater(unknown_shares, self.max_unknown)
        vectors[unread] = 0
        if unread.any():
            warn(
                f"The encoder {Path(self.source).name} cannot read the script of {unread.sum():,} of "
                f"{len(texts):,} texts, so only their words count. For other languages, name a multilingual "
                "encoder, such as paraphrase-multilingual-MiniLM-L12-v2."
            )
        return vectors[: len(texts)]

    def _windows(self, encoding: Any) -> list[np.ndarray]:
        """Return a text's token ids in windows that the model can read, each with the special tokens."""
        ids = np.array(encoding.ids, np.int64)
        if len(ids) <= self.window:
            return [ids]
        first, last = np.flatnonzero(np.equal(encoding.special_tokens_mask, 0))[[0, -1]]
        head, body, tail = np.split(ids, [first, last + 1])
        pieces = np.array_split(body, -(-len(body) // (self.window - len(head) - len(tail))))
        taken = np.linspace(0, len(pieces) - 1, min(len(pieces), self.max_windows)).round().astype(int)
        return [np.concatenate([head, pieces[i], tail]) for i in taken]

    def _pooled(
        self, network: Network, texts: list[list[np.ndarray]], report: Callable[[float], None]
    ) -> np.ndarray:
        """Return each text's mean vector over its windows. Batches have one length, so need no padding."""
        windows = [window for text in texts for window in text]
        lengths = np.array([len(window) for window in windows])
        order, pooled, done = np.argsort(lengths, kind="stable"), [], 0
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True):
            rows, size = order[lengths[order] == length], max(1, _TOKENS_AT_ONCE // length)
            for start in range(0, count, size):
                tokens = network(np.stack([windows[row] for row in rows[start : start + size]]))
                pooled.append(tokens[:, 0] if self.pooling == "cls" else tokens.mean(axis=1))
                done += len(tokens) * length
                report(done / lengths.sum())
        starts = np.cumsum([0, *map(len, texts[:-1])])
        sums = np.add.reduceat(np.vstack(pooled)[np.argsort(order)], starts)
        return unit(sums)

    def __repr__(self) -> str:
        return f"Encoder({self.source!r})"


def _check_extra() -> None:
    if missing := [name for name in ("huggingface_hub", "onnxruntime", "tokenizers") if not find_spec(name)]:
        raise ImportError(f"Embedding needs {', '.join(missing)}: pip install 'cotopic[embeddings]'.")


def _valid(text: str) -> str:
    """Return the text without lone surrogates, which the tokeniser refuses."""
    return text.encode(errors="replace").decode()


def _files(source: str, revision: str | None = None) -> ModelFiles:
    return ModelFiles(*_MINILM_EXPORT) if source == MINILM else ModelFiles(source, revision)


def _layout(files: ModelFiles) -> tuple[str, str]:
    """Return the transformer's subfolder, and the pooling that the model's makers chose."""
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in files.json("modules.json")}
    modes = []
    if {"Transformer", "Pooling"} == modules.keys() - {"Normalize"}:
        pooling = files.json(join(modules["Pooling"], "config.json"))
        modes = [_POOLINGS.get(key) for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
        modes = modes or np.ravel(pooling.get("pooling_mode")).tolist()
    if modes not in (["mean"], ["cls"]):
        raise _unsupported(files, "is not a transformer with mean or first-token pooling")
    return modules["Transformer"], str(modes[0])


def _window(files: ModelFiles, subfolder: str, config: dict[str, Any]) -> int:
    """Return the most tokens that the tokeniser and the network both take."""
    stated = files.json(join(subfolder, "tokenizer_config.json"), optional=True).get("model_max_length")
    positions = config.get("max_position_embeddings", 0) - 2 * (config.get("model_type") in _FROM_POSITION_2)
    if not (limits := [limit for limit in (stated, positions) if limit and 0 < limit < _NO_LIMIT]):
        raise _unsupported(files, "does not say how many tokens it reads")
    return int(min(limits))


def _weights(files: ModelFiles, subfolder: str, config: dict[str, Any]) -> str:
    """Return the name of the file to run: the ONNX file, or failing that a BERT's safetensors."""
    names = [*_ONNX_FILES, _SAFETENSORS] if is_plain_bert(config) else _ONNX_FILES
    if found := files.first([join(subfolder, name) for name in names]):
        return found[0]
    raise _unsupported(files, f"has no ONNX file, and is not a plain BERT with a {_SAFETENSORS}")


def _external(files: ModelFiles, weights: str) -> tuple[str, ...]:
    names = external_files(files.path(weights)) if weights.endswith(".onnx") else []
    return tuple(normpath(join(dirname(weights), name)) for name in names)


def _unsupported(files: ModelFiles, why: str) -> ValueError:
    return ValueError(
        f"{files.source} {why}. Pass SentenceTransformer({files.source!r}) in place of its name."
    )


@lru_cache(maxsize=1)
def _load(encoder: Encoder) -> tuple[Any, Network]:
    """Return the tokeniser and the network, after checking the weights against the encoder's digest."""
    _check_extra()
    from tokenizers import Tokenizer

    files = _files(encoder.source, encoder.revision)
    if _sha256(files, encoder.weights, *encoder.external) != encoder.sha256:
        raise ValueError(
            f"The weights of {encoder.source} have changed since it made these vectors. Embed again."
        )
    tokeniser = Tokenizer.from_file(str(files.path(join(encoder.subfolder, "tokenizer.json"))))
    tokeniser.no_padding()
    tokeniser.no_truncation()
    path = files.path(encoder.weights)
    if encoder.weights.endswith(".onnx"):
        return tokeniser, onnx_network(path)
    return tokeniser, bert_network(path, files.json(join(encoder.subfolder, "config.json")))


def _sha256(files: ModelFiles, *names: str) -> str:
    """Return the digest of the files' contents, one after another."""
    digest = hashlib.sha256()
    for name in names:
        with files.path(name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _unknown_share(tokeniser: Any, encoding: Any) -> float:
    """Return the share of a text's characters that are in a script which the tokeniser lacks.

    WordPiece spells out any word whose letters it has, and reads every other word as one unknown token.
    """
    from tokenizers.models import WordPiece

    if not isinstance(tokeniser.model, WordPiece):
        return 0.0
    is_unknown = np.equal(encoding.ids, tokeniser.token_to_id(tokeniser.model.unk_token))
    if not is_unknown.any():
        return 0.0
    lengths = np.diff(encoding.offsets).ravel()
    return lengths[is_unknown].sum() / lengths.sum()
