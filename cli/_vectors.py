"""`--embed`: where a run's vectors come from, and how each stays with its document from run to run."""

import hashlib
import time
import warnings
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cotopic.cli._console import announce
from cotopic.cli._results import WORTH_KEEPING
from cotopic.corpus import (
    CONTENT,
    MINILM,
    Corpus,
    Encoder,
    embedded,
    indicator,
    locate,
    row_sums,
    with_vectors,
)
from cotopic.runtime import Content, ResultsFolder, file_digest, write_atomically

SHORT = 20  # counted words

_ROUNDING = 0.05  # of a vector's length: more than another machine or half precision changes it

Embed = str | bool | None


class Kept(NamedTuple):
    """The vectors that an earlier run gave its documents.

    Attributes:
        documents: Their identities.
        values: A row for each, or None if the copy is lost.
        file: The digest of the .npy file that they came from, if any.
    """

    documents: np.ndarray
    values: np.ndarray | None
    file: str | None

    @classmethod
    def read(cls, copy: Path, notes: Mapping[str, Any]) -> Self | None:
        """Return what `notes_about` noted, with the values in `copy` if that run wrote them."""
        if "documents" not in notes:
            return None
        documents, noted = notes["documents"], notes.get("vectors", {})
        values = np.load(copy) if copy.is_file() else None
        if values is not None and (
            len(values) != len(documents) or noted.get("copy") not in (None, _digest(values))
        ):
            values = None
        return cls(documents, values, noted.get("file"))


def notes_about(corpus: Corpus, embed: Embed, kept: Kept | None) -> dict[str, str | None]:
    """Return the digests of the corpus's vectors and of the last file that any came from."""
    file = _file_digest(embed) or (kept.file if kept and not embed else None)
    return {"copy": None if corpus.vectors is None else _digest(corpus.vectors), "file": file}


def as_npy(vectors: np.ndarray) -> Content:
    np.lib.format.write_array_header_1_0(
        header := BytesIO(), np.lib.format.header_data_from_array_1_0(vectors)
    )
    return [header.getvalue(), vectors.data]


def with_embedding(corpus: Corpus, embed: Embed | Encoder, folder: ResultsFolder) -> Corpus:
    """Return the corpus with an encoder's vectors. Those that took long get a checkpoint in `folder`."""
    if not embed:
        return corpus
    if corpus.texts is None and corpus.vectors is None:
        raise ValueError("--embed needs texts, and this input has only counts. Give it a .npy file.")
    announce("Embedding the documents")
    if corpus.texts is None:
        return embedded(corpus, embed)
    encoder = embed if isinstance(embed, Encoder) else Encoder.named(MINILM if embed is True else embed)
    digest = hashlib.sha256(encoder.sha256.encode())
    digest.update(corpus.texts.utf8.data)
    digest.update(corpus.texts.ends.data)
    if (file := folder.checkpoint(f"{digest.hexdigest()[:16]}.npy")).exists():
        return with_vectors(corpus, file, encoder)
    start, corpus = time.monotonic(), embedded(corpus, encoder)
    if time.monotonic() - start > WORTH_KEEPING and corpus.vectors is not None:
        write_atomically({file: as_npy(corpus.vectors)})
    return corpus


def from_file(
    corpus: Corpus, documents: np.ndarray, file: str, kept: Kept | None, *, goes_on: bool
) -> Corpus:
    """Return the corpus with the vectors of a .npy file, which has no way to say whose each row is.

    If the file is the one of the earlier run, each document gets the row that it got then. Another file is
    taken in the input's order; if the run `goes_on` with the earlier fit, it must agree with `kept`.
    """
    is_same = kept is not None and kept.file == _file_digest(file)
    if kept is None or not (is_same or goes_on):
        return embedded(corpus, file)
    rows = locate(documents, kept.documents)
    have_moved = bool(np.any((rows >= 0) & (rows != np.arange(len(rows)))))
    if is_same and kept.values is not None and (rows >= 0).all():
        if have_moved:
            warnings.warn(
                f"The input's rows have moved and {Path(file).name} has not changed, so each document keeps "
                "the vector that it had. To take the file in the input's present order, use another --out.",
                stacklevel=1,
            )
        return with_vectors(corpus, kept.values[rows])
    corpus = embedded(corpus, file)
    if kept.values is None and have_moved and (is_same or kept.file is None):
        raise ValueError(
            f"The input's rows have moved, and nothing shows that the vectors in {file!r} have moved with "
            "them. Run the command once with the rows in their earlier order, or start in another --out."
        )
    _check_unchanged(kept, documents, corpus)
    return corpus


def carried(
    corpus: Corpus, documents: np.ndarray, encoder: Encoder | None, kept: Kept | None, folder: ResultsFolder
) -> Corpus:
    """Return the corpus with the `kept` vectors of its earlier documents. Only the others are embedded."""
    if kept is not None and corpus.vectors is not None and corpus.encoder == encoder:
        _check_unchanged(kept, documents, corpus)
        return corpus
    rows = np.full(len(corpus), -1) if kept is None else locate(documents, kept.documents)
    if len(new := np.flatnonzero(rows < 0)) and encoder is None:
        raise ValueError("The input has new rows. Pass --embed FILE.npy, with a vector for every row.")
    if kept is None or kept.values is None:
        if encoder is None:
            raise ValueError("The folder has lost its copy of the vectors. Pass --embed FILE.npy again.")
        return with_embedding(corpus, encoder, folder)
    vectors = kept.values[rows]
    if len(new):
        vectors[new] = with_embedding(with_vectors(corpus, None)[new], encoder, folder).vectors
    vectors.flags.writeable = False  # so that they are not copied
    return with_vectors(corpus, vectors, encoder)


def for_model(corpus: Corpus, encoder: Encoder | None, folder: ResultsFolder) -> Corpus:
    """Return the corpus with vectors like those of a saved model, when `--embed` names no file."""
    if encoder is None and (corpus.vectors is None or corpus.encoder is not None):
        raise ValueError(
            "The saved model was fitted on vectors from a file. "
            "Make these documents' vectors in the same way, and pass --embed FILE.npy."
        )
    return with_embedding(corpus, encoder, folder)


def encoder_for(embed: Embed, columns: Corpus) -> Encoder | None:
    """Return the encoder of the fit whose `columns` these are, from where `--embed` says that it now is."""
    return Encoder.named(embed) if isinstance(embed, str) and not is_file(embed) else columns.encoder


def check_agrees(embed: Embed, columns: Corpus | None, fitted: str) -> None:
    """A fit keeps its source of vectors. `--embed` may repeat it, or say where an encoder has moved to."""
    if not embed:
        return
    if columns is None or columns.vectors is None:
        raise ValueError(f"{fitted} had no vectors. Leave out --embed, or fit again into another --out.")
    if isinstance(embed, str) and columns.encoder != (None if is_file(embed) else Encoder.named(embed)):
        source = "a file" if columns.encoder is None else repr(columns.encoder.source)
        raise ValueError(f"{fitted} took its vectors from {source}, and --embed names {embed!r}.")


def _check_unchanged(kept: Kept, documents: np.ndarray, corpus: Corpus) -> None:
    """Refuse vectors that differ from those of the earlier run. Copies of a text may have changed places."""
    if kept.values is None or corpus.vectors is None:
        return
    contents, groups = np.unique(
        np.append(kept.documents[:, CONTENT], documents[:, CONTENT]), return_inverse=True
    )
    then, now = (
        indicator(part, len(contents)).T.astype(np.float32) for part in np.split(groups, [len(kept.values)])
    )
    if not len(shared := np.flatnonzero(then.sum(axis=1) == now.sum(axis=1))):
        return
    before, after = then.tocsr()[shared] @ kept.values, now.tocsr()[shared] @ corpus.vectors
    if before.shape != after.shape or np.any(
        np.linalg.norm(after - before, axis=1) > _ROUNDING * np.linalg.norm(before, axis=1)
    ):
        raise ValueError(
            "The earlier documents have other vectors than in the last run. "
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


def is_file(embed: Embed) -> bool:
    return isinstance(embed, str) and embed.lower().endswith(".npy")


def _file_digest(embed: Embed) -> str | None:
    return file_digest(Path(str(embed)).expanduser()) if is_file(embed) else None


def _digest(vectors: np.ndarray) -> str:
    return hashlib.sha256(vectors.data).hexdigest()
