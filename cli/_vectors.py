"""`--embed`: the vectors of a new fit, of the input to a saved model, and of a later round of labelling."""

from io import BytesIO
from pathlib import Path

import numpy as np

from cotopic.cli._console import announce
from cotopic.corpus import Corpus, Encoder, embedded, row_sums, with_vectors

KEPT = ".cotopic-vectors.npy"
SHORT = 20  # counted words

Embed = str | bool | None


def with_embedding(corpus: Corpus, embed: Embed | Encoder) -> Corpus:
    if embed and not _is_file(embed):
        if corpus.texts is None and corpus.vectors is None:
            raise ValueError("--embed needs texts, and this input has only counts. Give it a .npy file.")
        announce("Embedding the documents")
    return embedded(corpus, embed)


def for_model(corpus: Corpus, embed: Embed, columns: Corpus | None) -> Corpus:
    """The documents with vectors like those that a model was fitted on, whose columns these are."""
    check_agrees(embed, columns, "The saved model")
    if columns is None or columns.vectors is None:
        return corpus
    if columns.encoder is not None:
        return with_embedding(corpus, Encoder.named(embed) if isinstance(embed, str) else columns.encoder)
    if not _is_file(embed) and (corpus.vectors is None or corpus.encoder is not None):
        raise ValueError(
            "The saved model was fitted on vectors from a file. "
            "Make these documents' vectors in the same way, and pass --embed FILE.npy."
        )
    return embedded(corpus, embed if _is_file(embed) else None)


def check_agrees(embed: Embed, columns: Corpus | None, fitted: str) -> None:
    """A fit keeps its source of vectors. `--embed` may repeat it, or say where an encoder has moved to."""
    if not embed:
        return
    if columns is None or columns.vectors is None:
        raise ValueError(f"{fitted} had no vectors. Leave out --embed, or fit again into another --out.")
    if isinstance(embed, str) and columns.encoder != (None if _is_file(embed) else Encoder.named(embed)):
        source = "a file" if columns.encoder is None else repr(columns.encoder.source)
        raise ValueError(f"{fitted} took its vectors from {source}, and --embed names {embed!r}.")


def to_keep(corpus: Corpus) -> dict[str, bytes]:
    """A file for `kept`. A labeller holds what its rounds need, but another task means another fit."""
    if corpus.vectors is None:
        return {}
    np.save(buffer := BytesIO(), corpus.vectors)
    return {KEPT: buffer.getvalue()}


def kept(corpus: Corpus, folder: Path, columns: Corpus | None) -> Corpus:
    if columns is None or columns.vectors is None:
        return corpus
    return with_vectors(corpus, folder / KEPT, columns.encoder)


def hint(corpus: Corpus) -> str | None:
    if corpus.vectors is not None or corpus.texts is None or np.median(row_sums(corpus.counts)) >= SHORT:
        return None
    return (
        "These texts are short, so they share few words. --embed reads their meaning too, which can put "
        "one more document in five right. It downloads 90 MB once."
    )


def _is_file(embed: Embed | Encoder) -> bool:
    return isinstance(embed, str) and embed.lower().endswith(".npy")
