"""Sentence embeddings from all-MiniLM-L6-v2, for one baseline. Needs the extra `cotopic[embeddings]`."""

import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pooch

from cotopic.runtime import write_atomically

MODEL, WEIGHTS = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"  # 8-bit: twice as fast on a CPU
TOKENS = 128  # the length that the model was trained on
CHUNK = 500


def installed() -> bool:
    return all(find_spec(name) for name in ("huggingface_hub", "onnxruntime", "tokenizers"))


def embed(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """A unit vector for each text. Each chunk is computed once, and kept in the user's cache."""
    return np.vstack([_cached(texts[start : start + CHUNK]) for start in range(0, len(texts), CHUNK)])


def _cached(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    digest = hashlib.sha256(repr([MODEL, WEIGHTS, TOKENS, *texts]).encode()).hexdigest()
    file = Path(pooch.os_cache("cotopic"), "embeddings", f"{digest[:24]}.npy")
    if not file.exists():
        np.save(buffer := BytesIO(), np.array([_vector(text) for text in texts]))
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically({file: buffer.getvalue()})
    return np.load(file)


def _vector(text: str) -> np.ndarray:
    tokeniser, session = _model()
    ids = np.array([tokeniser.encode(text[: 40 * TOKENS]).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


@cache
def _model() -> tuple[Any, Any]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokeniser.no_padding()
    tokeniser.enable_truncation(TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # One short text at a time gains little from more.
    return tokeniser, onnxruntime.InferenceSession(hf_hub_download(MODEL, WEIGHTS), options)
