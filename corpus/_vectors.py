"""The documents' dense vectors: making them, checking them, and matching new ones to a fit's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cotopic.corpus._encoder import MINILM, Encoder
from cotopic.runtime import saved

_ROWS_AT_ONCE = 2**14  # that are checked together, so that the check needs little memory


@saved("Vectors")
@dataclass(frozen=True, eq=False)
class Vectors:
    """Checked vectors, with their `Encoder`, the user's own encoder, or None if they came as an array."""

    values: np.ndarray
    encoder: Any = None

    def take(self, rows: np.ndarray) -> "Vectors":
        return Vectors(self.values[rows], self.encoder)


def asked_for(
    n_docs: int, texts: Sequence[str] | None, embed: Any, vectors: Any, present: Vectors | None = None
) -> Vectors | None:
    """Return the vectors that `embed` or `vectors` asks for. If neither asks, return those `present`."""
    if embed is None or embed is False:
        return present if vectors is None else Vectors(checked_vectors(vectors, n_docs, "vectors"))
    if vectors is not None:
        raise ValueError("Give either embed or vectors, not both.")
    is_name = isinstance(embed, str | os.PathLike)
    if os.fspath(embed).lower().endswith(".npy") if is_name else hasattr(embed, "shape"):
        return Vectors(checked_vectors(embed, n_docs, "vectors"))
    if is_name or embed is True:
        embed = Encoder.named(MINILM if embed is True else os.fspath(embed))
    elif not hasattr(embed, "encode"):
        raise TypeError(
            "embed must be True, a model's name or folder, or an object with encode(texts); "
            f"got {type(embed).__name__}."
        )
    return _encoded(embed, texts, present)


def matching(ours: Vectors | None, texts: Sequence[str] | None, theirs: Vectors | None) -> Vectors | None:
    """Return vectors for our documents that can be compared with `theirs`, embedding `texts` if needed."""
    if theirs is None:
        return None
    width = theirs.values.shape[1]
    if theirs.encoder is not None:
        ours = _encoded(theirs.encoder, texts, ours)
    elif ours is None:
        raise ValueError(
            f"The new documents need vectors of {width} numbers, made as those of the earlier documents "
            "were, whose encoder is not known. Pass Corpus.from_texts(texts, vectors=array)."
        )
    elif ours.encoder is not None:
        raise ValueError(
            f"The new documents were embedded by {ours.encoder!r:.80}, but the earlier vectors were given "
            "as an array. If one encoder made both, pass the new ones as vectors= too."
        )
    if ours.values.shape[1] != width:
        raise ValueError(
            f"The new documents' vectors have {ours.values.shape[1]} numbers, and the earlier ones {width}."
        )
    return ours


def checked_vectors(given: Any, n_docs: int, name: str) -> np.ndarray:
    """Return an array or a .npy file as finite float32 rows. It is copied unless it is read-only."""
    if isinstance(given, str | os.PathLike):
        name = repr(str(path := Path(given).expanduser()))
        try:  # Not mapped: the user may write the file again.
            with path.open("rb") as file:
                given = np.lib.format.read_array(file)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{name} is not an array of numbers from numpy.save ({error}).") from None
    shared = isinstance(given, np.ndarray) and not given.flags.writeable
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(given, np.float32, order="C", copy=None if shared else True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of numbers, a row a document ({error}).") from None
    if values.ndim != 2 or len(values) != n_docs or not values.shape[1]:
        raise ValueError(
            f"{name} needs one row for each of {n_docs} documents, but has shape {values.shape}."
        )
    for start in range(0, n_docs, _ROWS_AT_ONCE):
        if not (finite := np.isfinite(values[start : start + _ROWS_AT_ONCE]).all(axis=1)).all():
            raise ValueError(f"{name} has NaN or an infinite value in row {start + finite.argmin()}.")
    return values


def _encoded(encoder: Any, texts: Sequence[str] | None, present: Vectors | None) -> Vectors:
    if present is not None and present.encoder == encoder:
        return present
    if texts is None:
        raise ValueError(f"These documents need vectors from {encoder!r:.80}, but have no texts to embed.")
    values = encoder.encode(texts if isinstance(encoder, Encoder) else list(texts))
    values = checked_vectors(values, len(texts), "The encoder's result")
    if blank := [row for row, text in enumerate(texts) if not text.strip()]:
        values = np.require(values, requirements="W")
        values[blank] = 0  # An encoder has a direction even for no text, which would pass for evidence.
    return Vectors(values, encoder)
