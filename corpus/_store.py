"""A corpus in one file that is mapped into memory, and never loaded."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cotopic.corpus._corpus import Corpus, with_vectors
from cotopic.corpus._encoder import Encoder
from cotopic.corpus._migrations import tokeniser_settings
from cotopic.corpus._spool import Texts, as_texts
from cotopic.corpus._text import AlphanumericTokeniser, Tokenise, Tokeniser
from cotopic.corpus._view import View
from cotopic.corpus.readers._files import option
from cotopic.runtime import Container, PathLike, write_atomically

FILE = Container("corpus file", "cotopic corpus", format=2)
_TOKENISERS = {"Tokeniser": Tokeniser, "AlphanumericTokeniser": AlphanumericTokeniser}


def write_corpus(corpus: Corpus, path: PathLike) -> None:
    """Write a corpus to a file named NAME.corpus, which `read_corpus` and the commands open at any size.

    The write is atomic. A tokeniser of your own is not stored: give it to `read_corpus` again.
    Nor is an encoder object of your own: its vectors come back as an array.
    """
    if not isinstance(corpus, Corpus):
        raise TypeError(f"write_corpus takes a Corpus, and then the path; got {type(corpus).__name__}.")
    if (file := Path(path).expanduser()).suffix.lower() != ".corpus":
        raise ValueError(f"The name of a corpus file must end in .corpus, got {str(file)!r}.")
    arrays: dict[str, np.ndarray] = {}

    def keep(name: str, values: np.ndarray | Texts) -> None:
        if isinstance(values, Texts):
            arrays.update({f"{name}.utf8": values.utf8, f"{name}.ends": values.ends})
        else:
            arrays[name] = values

    views = [corpus._words, *corpus.views.values()]
    for place, view in enumerate(views):
        for name in ("data", "indices", "indptr"):
            keep(f"{place}.{name}", getattr(view.counts, name))
        keep(f"{place}.vocabulary", as_texts(view.vocabulary))
        if view.texts is not None:
            keep(f"{place}.texts", view.texts)
    if corpus._former_texts is not None:
        keep("former_texts", corpus._former_texts)
    keep("ids", as_texts(corpus._ids) if corpus._ids.dtype == object else corpus._ids)
    if (labels := corpus.labels) is not None and labels.dtype.kind in "if":
        keep("labels", labels.astype(f"{labels.dtype.kind}8"))
    elif labels is not None:
        keep("labels", as_texts(json.dumps(label, default=_plain) for label in labels))
    about: dict[str, Any] = {"views": [*corpus.views], "tokenisers": list(map(_settings, views))}
    if corpus.vectors is not None:
        keep("vectors", corpus.vectors)
    if isinstance(corpus.encoder, Encoder):
        about["encoder"] = asdict(corpus.encoder)
    write_atomically({file: FILE.pack(arrays, about)})


def open_corpus(path: Path, tokeniser: Tokenise | None) -> Corpus:
    """Return the corpus in a file. If it was counted with the user's own `tokeniser`, that is needed."""
    arrays, about = FILE.open(path)
    if ("own" in about["tokenisers"]) != (tokeniser is not None):
        raise ValueError(
            "it was counted with a tokeniser of your own, which is not stored; pass it as tokeniser="
            if tokeniser is None
            else f"its words are already counted, so {option('tokeniser')} does not apply"
        )

    def found(name: str) -> Any:
        if f"{name}.utf8" in arrays:
            return Texts(arrays[f"{name}.utf8"], arrays[f"{name}.ends"])
        return arrays.get(name)

    def view(place: int, settings: Any) -> View:
        vocabulary, texts = np.asarray(found(f"{place}.vocabulary")), found(f"{place}.texts")
        data, indices, indptr = (arrays[f"{place}.{name}"] for name in ("data", "indices", "indptr"))
        counts = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, len(vocabulary)))
        counts.check_format(full_check=True)  # SciPy's kernels trust the indices.
        return View._of(counts, vocabulary, texts, tokeniser if settings == "own" else _tokeniser(settings))

    words, *views = (view(place, settings) for place, settings in enumerate(about["tokenisers"]))
    if isinstance(labels := found("labels"), Texts):
        labels = np.fromiter(map(json.loads, labels), object)
    corpus = Corpus._of(words, found("ids"), labels, dict(zip(about["views"], views, strict=True)))
    corpus._remember(found("former_texts"))
    return with_vectors(corpus, found("vectors"), Encoder(**about["encoder"]) if "encoder" in about else None)


def _settings(view: View) -> Any:
    """Return a view's tokeniser as JSON: its arguments, "own" for the user's, or None."""
    for name, kind in _TOKENISERS.items():
        if type(view.tokeniser) is kind:
            return {"class": name, "arguments": asdict(view.tokeniser)}
    return view.tokeniser and "own"


def _tokeniser(settings: Any) -> Tokeniser | None:
    settings = tokeniser_settings(settings)
    return settings and _TOKENISERS[settings["class"]](**settings["arguments"])


def _plain(label: Any) -> Any:
    if not isinstance(label, np.generic):
        raise TypeError(f"A stored label must be a text, a number or None, got {label!r}.")
    return label.item()
