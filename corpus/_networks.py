"""A transformer as a function from token ids to token vectors. Batches are unpadded, so need no mask."""

import mmap
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

Network = Callable[[np.ndarray], np.ndarray]

# In protobuf's encoding, the key "location" of a tensor's external data, and the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")


def external_files(path: Path) -> list[str]:
    """Return the files that hold an ONNX model's weights, relative to its folder. A small model has none."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
        names = {graph[key.end() : key.end() + key[1][0]].decode() for key in _LOCATION.finditer(graph)}
    for name in map(PurePosixPath, names):
        if name.is_absolute() or ".." in name.parts:
            raise ValueError(f"{path.name} keeps its weights outside the model's folder, in {str(name)!r}.")
    return sorted(names)


def is_plain_bert(config: Mapping[str, Any]) -> bool:
    """Return whether `bert_network` can run the model of this config.json."""
    kind = config.get("model_type"), config.get("hidden_act")
    return kind == ("bert", "gelu") and config.get("position_embedding_type", "absolute") == "absolute"


def onnx_network(path: Path) -> Network:
    """Return the network of an ONNX file, which ONNX Runtime runs on the CPU."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if hasattr(os, "sched_getaffinity"):  # By itself it takes every core, even those denied to this process.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    types = {
        each.name: np.int32 if each.type == "tensor(int32)" else np.int64 for each in session.get_inputs()
    }
    outputs = [each.name for each in session.get_outputs()]
    output = next((name for name in outputs if name in _TOKEN_OUTPUTS), outputs[0])

    def run(ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [tokens] = session.run([output], {name: inputs[name].astype(kind) for name, kind in types.items()})
        return tokens.astype(np.float32, copy=False)

    return run


def bert_network(path: Path, config: Mapping[str, Any]) -> Network:
    """Return BERT in NumPy, from its safetensors weights, for a model that has no ONNX file."""
    import ml_dtypes  # noqa: F401  It gives NumPy the type bfloat16.
    from safetensors.numpy import load_file

    weights = {k.removeprefix("bert."): v.astype(np.float32, copy=False) for k, v in load_file(path).items()}

    def dense(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def attend(x: np.ndarray, name: str, shape: tuple[int, ...]) -> np.ndarray:
        q, k, v = (
            dense(x, f"{name}.{part}").reshape(*shape, config["num_attention_heads"], -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        return (softmax(q @ k.mT / q.shape[-1] ** 0.5, axis=-1) @ v).swapaxes(1, 2).reshape(x.shape)

    def run(ids: np.ndarray) -> np.ndarray:
        word, place, part = (
            weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        x = norm(word[ids] + place[: ids.shape[1]] + part[0], "embeddings").reshape(ids.size, -1)
        for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
            attended = attend(x, f"{layer}.attention.self", ids.shape)
            x = norm(x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
            inner = dense(x, f"{layer}.intermediate.dense")
            x = norm(x + dense(inner * ndtr(inner), f"{layer}.output.dense"), f"{layer}.output")
        return x.reshape(*ids.shape, -1)

    return run
