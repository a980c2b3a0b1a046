"""The option `embed`: where a run's vectors come from, and how each stays with its document between runs."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

import cotopic
from cotopic.corpus import (
    CONTENT,
    MINILM,
    Corpus,
    Encoder,
    checked_vectors,
    embedded,
    indicator,
    locate,
    row_sums,
    with_vectors,
)
from cotopic.runtime import file_digest, warn, write_atomically
from cotopic.workflows._interface import bare, interface, option
from cotopic.workflows._saved import Saved
from cotopic.workflows.folder._files import MODEL, VECTORS, WORTH_KEEPING, as_npy
from cotopic.workflows.folder._folder import Folder

# counted words in the median text. Queries, titles and tweets have fewer, and gain most from vectors.
SHORT = 20

_ROUNDING = 0.05  # of a vector's length: more than another machine or half precision changes it


class Kept(NamedTuple):
    """The vectors that an earlier run gave its documents.

    Attributes:
        documents: Their identities.
        values: A row for each, or None if the copy is lost.
        file: The digest of the .npy file or the array that they came from, if any.
    """

    documents: np.ndarray
    values: np.ndarray | None
    file: str | None

    @classmethod
    def beside(cls, model_file: Path, notes: Mapping[str, Any]) -> Self | None:
        """Return the vectors of a saved model's run, from its notes and the copy in its folder, or None."""
        if "documents" not in notes:
            return None
        documents, noted = notes["documents"], notes.get("vectors", {})
        values = np.load(copy) if (copy := model_file.with_name(VECTORS)).is_file() else None
        if values is not None and (
            len(values) != len(documents) or noted.get("copy") not in (None, _digest(values))
        ):
            values = None
        return cls(documents, values, noted.get("file"))

    def check_unchanged(self, documents: np.ndarray, vectors: np.ndarray | None) -> None:
        """Refuse vectors that differ from these for the same documents. Duplicates may swap theirs."""
        if self.values is None or vectors is None:
            return
        both = np.append(self.documents[:, CONTENT], documents[:, CONTENT])
        contents, groups = np.unique(both, return_inverse=True)
        parts = np.split(groups, [len(self.values)])
        then, now = (indicator(part, len(contents)).T.astype(np.float32) for part in parts)
        if not len(shared := np.flatnonzero(then.sum(axis=1) == now.sum(axis=1))):
            return
        before, after = then.tocsr()[shared] @ self.values, now.tocsr()[shared] @ vectors
        if before.shape != after.shape or np.any(
            np.linalg.norm(after - before, axis=1) > _ROUNDING * np.linalg.norm(before, axis=1)
        ):
            raise ValueError(
                "The earlier documents have other vectors than in the last run. "
                "Make the vectors in the same way as then, and in the order that the input has now."
            )


@dataclass(frozen=True)
class Embedding:
    """The source of a run's vectors: the option `embed`, for the documents with these identities."""

    embed: Any
    documents: np.ndarray
    folder: Folder | None

    def added(self, corpus: Corpus, saved: Saved | None, *, goes_on: bool) -> tuple[Corpus, dict[str, Any]]:
        """Return the corpus with the vectors of a new fit or of the `saved` one, and their notes."""
        columns = cotopic.fitted_columns(saved.fitted) if saved else None
        if saved and (columns is None or columns.vectors is None):
            is_round = self.folder is not None and self.folder.options.asks
            if self.embed is not None and (is_round or not goes_on):  # Otherwise the fit had no use for them.
                raise ValueError(
                    f"The {'first round' if is_round else 'saved model'} had no vectors. "
                    f"Leave out {option('embed')}, or fit again into another folder."
                )
            return with_vectors(corpus, None), {}
        kept = self._kept(saved) if goes_on or self._given_digest else None
        encoder = self.embed if columns is None else self._encoder_of(columns)
        if self._given_digest:
            corpus = self._given(corpus, kept, goes_on=goes_on)
        elif goes_on:
            corpus = self._carried(corpus, encoder, kept)
        elif saved and encoder is None and (corpus.vectors is None or corpus.encoder is not None):
            raise ValueError(
                "The saved model was fitted on vectors from a file. Make these documents' vectors in the "
                f"same way, and pass {option('embed', 'FILE.npy')}."
            )
        else:
            corpus = self._embedded(corpus, encoder)
        if corpus.vectors is None:
            return corpus, {}
        file = self._given_digest or (kept.file if kept and self.embed is None else None)
        return corpus, {"copy": _digest(corpus.vectors), "file": file}

    @cached_property
    def _given_digest(self) -> str | None:
        """The digest of the vectors themselves, if `embed` is a .npy file or an array; otherwise None."""
        if is_file(self.embed):
            return file_digest(Path(self.embed).expanduser())
        return (
            _digest(checked_vectors(self.embed, len(self.documents), "embed"))
            if _is_array(self.embed)
            else None
        )

    def _kept(self, saved: Saved | None) -> Kept | None:
        """Return the vectors of the saved model's run or, for a new fit, of the last run in the folder."""
        if saved is None:
            return Kept.beside(self.folder.path / MODEL, self.folder.notes) if self.folder else None
        return Kept.beside(saved.file, saved.notes) if saved.file else None

    def _encoder_of(self, columns: Corpus) -> Any:
        """Return the fit's encoder. `embed` may name the same one, even in another folder, but no other."""
        if self.embed is None or self.embed is True:
            return columns.encoder
        is_given = is_file(self.embed) or _is_array(self.embed)
        if (asked := None if is_given else _encoder(self.embed)) != columns.encoder:
            encoder = columns.encoder
            source = repr(encoder.source if isinstance(encoder, Encoder) else encoder)
            raise ValueError(
                f"The fit took its vectors from {'a file' if encoder is None else source}, and "
                f"{bare('embed')} gives others."
            )
        return asked

    def _embedded(self, corpus: Corpus, embed: Any) -> Corpus:
        """Return the corpus with an encoder's vectors. If they took long, they are saved as a checkpoint."""
        if embed is None:
            return corpus
        if corpus.texts is None and corpus.vectors is None:
            raise ValueError(
                f"{bare('embed')} needs texts, and this input has only counts. Give it a .npy file."
            )
        interface().announce("Embedding the documents")
        encoder = _encoder(embed)
        if corpus.texts is None or self.folder is None or not isinstance(encoder, Encoder):
            return embedded(corpus, encoder)
        digest = hashlib.sha256(encoder.sha256.encode())
        digest.update(corpus.texts.utf8.data)
        digest.update(corpus.texts.ends.data)
        if (file := self.folder.files.checkpoint(f"{digest.hexdigest()[:16]}.npy")).exists():
            return with_vectors(corpus, file, encoder)
        start, corpus = time.monotonic(), embedded(corpus, encoder)
        if time.monotonic() - start > WORTH_KEEPING and corpus.vectors is not None:
            write_atomically({file: as_npy(corpus.vectors)})
        return corpus

    def _given(self, corpus: Corpus, kept: Kept | None, *, goes_on: bool) -> Corpus:
        """Return the corpus with the vectors of a file or an array, whose rows carry no ids.

        If they are the earlier run's, each document gets the row that it got then. Otherwise they are taken
        in the input's order, and must agree with `kept` if the run `goes_on` with the earlier fit.
        """
        is_same = kept is not None and kept.file == self._given_digest
        if kept is None or not (is_same or goes_on):
            return embedded(corpus, None, self.embed)
        rows = locate(self.documents, kept.documents)
        have_moved = bool(np.any((rows >= 0) & (rows != np.arange(len(rows)))))
        given = Path(self.embed).name if is_file(self.embed) else "the array"
        if is_same and kept.values is not None and (rows >= 0).all():
            if have_moved:
                warn(
                    f"The input's rows have moved and {given} has not changed, so each document keeps the "
                    "vector that it had. To take them in the input's present order, use another folder."
                )
            return with_vectors(corpus, kept.values[rows])
        corpus = embedded(corpus, None, self.embed)
        if kept.values is None and have_moved and (is_same or kept.file is None):
            raise ValueError(
                f"The input's rows have moved, and nothing shows that the vectors in {given} have moved with "
                "them. Run this once with the rows in their earlier order, or start in another folder."
            )
        kept.check_unchanged(self.documents, corpus.vectors)
        return corpus

    def _carried(self, corpus: Corpus, encoder: Any, kept: Kept | None) -> Corpus:
        """Return the corpus with the `kept` vectors of its earlier documents, and embed only the others."""
        if kept is not None and corpus.vectors is not None and corpus.encoder == encoder:
            kept.check_unchanged(self.documents, corpus.vectors)
            return corpus
        rows = np.full(len(corpus), -1) if kept is None else locate(self.documents, kept.documents)
        advice = f"Pass {option('embed', 'FILE.npy')}"
        if len(new := np.flatnonzero(rows < 0)) and encoder is None:
            raise ValueError(f"The input has new rows. {advice}, with a vector for every row.")
        if kept is None or kept.values is None:
            if encoder is None:
                raise ValueError(f"The folder has lost its copy of the vectors. {advice} again.")
            return self._embedded(corpus, encoder)
        vectors = kept.values[rows]
        if len(new):
            vectors[new] = self._embedded(with_vectors(corpus, None)[new], encoder).vectors
        vectors.flags.writeable = False  # so that they are not copied
        return with_vectors(corpus, vectors, encoder)


def hint(corpus: Corpus) -> str | None:
    """Return the advice to use vectors, if the texts are short and have none."""
    if corpus.vectors is not None or corpus.texts is None or np.median(row_sums(corpus.counts)) >= SHORT:
        return None
    return (
        f"These texts are short, so they share few words. {option('embed', True)} reads their meaning too, "
        "which is usually far more accurate. It downloads 90 MB once."
    )


def is_file(embed: Any) -> bool:
    return isinstance(embed, str) and embed.lower().endswith(".npy")


def _is_array(embed: Any) -> bool:
    return isinstance(embed, list) or hasattr(embed, "shape")


def _encoder(embed: Any) -> Any:
    named = MINILM if embed is True else embed
    return Encoder.named(named) if isinstance(named, str) else named


def _digest(vectors: np.ndarray) -> str:
    return hashlib.sha256(vectors.data).hexdigest()
