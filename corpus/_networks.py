"""A transformer as a function from token ids to token vectors. Rows are of one length, so none is masked."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

Network = Callable[[np.ndarray], np.ndarray]


def onnx_network(path: Path) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if hasattr(os, "sched_getaffinity"):  # By itself it takes every core, even those denied to this process.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    wanted, output = [given.name for given in session.get_inputs()], session.get_outputs()[0].name

    def run(ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run([output], {name: inputs[name] for name in wanted})[0]

    return run


def bert_network(path: Path, config: Mapping[str, Any], source: str) -> Network:
    """BERT from its safetensors weights, for the models that are published without an ONNX file."""
    from safetensors.numpy import load_file

    kind = config["model_type"], config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    if kind != ("bert", "gelu", "absolute"):
        raise ValueError(
            f"{source} has no ONNX file and is not a plain BERT. "
            f"Pass SentenceTransformer({source!r}) in place of its name."
        )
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
