"""`--embed`: the vectors of a new fit, of the input to a saved model, and of a later round of labelling."""

import hashlib
import time
from io import BytesIO
from pathlib import Path

import numpy as np

from cotopic.cli._console import announce
from cotopic.cli._results import CHECKPOINT
from cotopic.corpus import MINILM, Corpus, Encoder, embedded, row_sums, with_vectors
from cotopic.runtime import Content, write_atomically

KEPT = ".cotopic-vectors.npy"
SHORT = 20  # counted words

_WORTH_KEEPING = 10.0  # seconds
_CHECKED = 2000  # vectors

Embed = str | bool | None


def with_embedding(corpus: Corpus, embed: Embed | Encoder, folder: Path | None = None) -> Corpus:
    """Vectors that took long are kept in `folder` until the run ends, for a run that is killed."""
    if not embed or _is_file(embed):
        return embedded(corpus, embed)
    if corpus.texts is None and corpus.vectors is None:
        raise ValueError("--embed needs texts, and this input has only counts. Give it a .npy file.")
    announce("Embedding the documents")
    if folder is None or corpus.texts is None:
        return embedded(corpus, embed)
    encoder = embed if isinstance(embed, Encoder) else Encoder.named(MINILM if embed is True else embed)
    digest = hashlib.sha256(encoder.sha256.encode())
    digest.update(corpus.texts.utf8.data)
    digest.update(corpus.texts.ends.data)
    if (file := folder / f"{CHECKPOINT}{digest.hexdigest()[:16]}.npy").exists():
        return with_vectors(corpus, file, encoder)
    start, corpus = time.monotonic(), embedded(corpus, encoder)
    if time.monotonic() - start > _WORTH_KEEPING:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically({file: to_keep(corpus)[KEPT]})
    return corpus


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


def to_keep(corpus: Corpus) -> dict[str, Content]:
    """A file for `carried`. A labeller holds what its rounds need, but new rows mean another fit."""
    if (vectors := corpus.vectors) is None:
        return {}
    np.lib.format.write_array_header_1_0(
        header := BytesIO(), np.lib.format.header_data_from_array_1_0(vectors)
    )
    return {KEPT: [header.getvalue(), vectors.data]}


def given(corpus: Corpus, embed: Embed, folder: Path, columns: Corpus | None) -> Corpus:
    """A later round's input with any vectors that need no encoder. Documents of counts are known by them."""
    if columns is None or columns.vectors is None:
        return with_vectors(corpus, None)
    if _is_file(embed):
        return embedded(corpus, embed)
    if corpus.texts is None and corpus.vectors is None:
        return with_vectors(corpus, folder / KEPT)
    return corpus


def carried(corpus: Corpus, embed: Embed, folder: Path, columns: Corpus | None, moved: np.ndarray) -> Corpus:
    """The input with a vector for each row, of which only the new ones are embedded."""
    if columns is None or columns.vectors is None:
        return corpus
    encoder = Encoder.named(embed) if isinstance(embed, str) and not _is_file(embed) else columns.encoder
    kept = np.load(folder / KEPT, mmap_mode="r") if (folder / KEPT).exists() else np.zeros((0, 0))
    stayed = np.flatnonzero(moved >= 0) if len(kept) == len(moved) else moved[:0]
    if corpus.vectors is not None and corpus.encoder == encoder:
        _check_order(kept, corpus.vectors, stayed[:: len(stayed) // _CHECKED + 1], moved)
        return corpus
    vectors = np.empty((len(corpus), columns.vectors.shape[1]), np.float32)
    for some in np.array_split(stayed, len(stayed) // _CHECKED + 1):
        vectors[moved[some]] = kept[some] if len(some) else 0
    if len(arrivals := np.delete(np.arange(len(corpus)), moved[stayed])):
        if encoder is None:
            raise ValueError("The input has new rows. Pass --embed FILE.npy, with a vector for every row.")
        vectors[arrivals] = with_embedding(with_vectors(corpus, None)[arrivals], encoder, folder).vectors
    vectors.flags.writeable = False  # so that they are not copied
    return with_vectors(corpus, vectors, encoder)


def _check_order(kept: np.ndarray, vectors: np.ndarray, some: np.ndarray, moved: np.ndarray) -> None:
    if not len(some):
        return
    before, now = kept[some], vectors[moved[some]]
    if before.shape != now.shape or np.isclose(before, now, 0.05, 1e-3).mean() < 0.9:
        raise ValueError(
            "The earlier documents have other vectors than in the last round. "
            "Make the vectors in the same way as then, and in the order that the input has now."
        )


def lacking(corpus: Corpus, rows: list[int]) -> list[int]:
    """Those of `rows` whose vector is zeros, or will be once their texts are embedded."""
    if corpus.vectors is not None:
        return [row for row in rows if not corpus.vectors[row].any()]
    return [row for row in rows if corpus.texts is not None and not corpus.texts[row].strip()]


def hint(corpus: Corpus) -> str | None:
    if corpus.vectors is not None or corpus.texts is None or np.median(row_sums(corpus.counts)) >= SHORT:
        return None
    return (
        "These texts are short, so they share few words. --embed reads their meaning too, which can put "
        "one more document in five right. It downloads 90 MB once."
    )


def _is_file(embed: Embed | Encoder) -> bool:
    return isinstance(embed, str) and embed.lower().endswith(".npy")
