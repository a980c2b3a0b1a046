"""A corpus in one file that is mapped into memory, and never loaded.

The file is in the safetensors format. That library reads and writes whole arrays, so here it only checks
the layout. The last array is a CRC-32 of every byte before it.
"""

import json
import mmap
import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from scipy import sparse

from cotopic.corpus._atomic import write_atomically
from cotopic.corpus._corpus import Corpus
from cotopic.corpus._spool import Texts, as_texts
from cotopic.corpus._text import Tokenise, Tokeniser
from cotopic.corpus._view import View

FORMAT = 1  # Raise it when an older release would misread a new file.

_DTYPES = {"F64": "<f8", "I64": "<i8", "F32": "<f4", "I32": "<i4", "U8": "|u1"}
_PIECE = 2**24  # bytes


def write_corpus(corpus: Corpus, path: str | os.PathLike[str]) -> None:
    """Write a corpus to a file named NAME.corpus, which `read_corpus` and the commands open at any size.

    The write is atomic. A tokeniser of your own is not stored: give it to `read_corpus` again.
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
    keep("ids", as_texts(corpus._ids) if corpus._ids.dtype == object else corpus._ids)
    if (labels := corpus.labels) is not None and labels.dtype.kind in "if":
        keep("labels", labels.astype(f"{labels.dtype.kind}8"))
    elif labels is not None:
        keep("labels", as_texts(json.dumps(label, default=_plain) for label in labels))
    about = {"format": FORMAT, "views": [*corpus.views], "tokenisers": list(map(_settings, views))}
    write_atomically({file: _pieces(arrays, about)})


def open_corpus(path: Path, tokeniser: Tokenise | None) -> Corpus:
    """`tokeniser` stands in for any of the user's own that the corpus was counted with."""
    arrays, about = _mapped(path)
    if ("own" in about["tokenisers"]) != (tokeniser is not None):
        raise ValueError(
            "it was counted with a tokeniser of your own, which is not stored; pass it as tokeniser="
            if tokeniser is None
            else "its words are already counted, so --stop-words, --token-pattern and tokeniser= do not apply"
        )

    def found(name: str) -> Any:
        if f"{name}.utf8" in arrays:
            return Texts(arrays[f"{name}.utf8"], arrays[f"{name}.ends"])
        return arrays.get(name)

    def view(place: int, settings: Any) -> View:
        vocabulary = np.asarray(found(f"{place}.vocabulary"))
        data, indices, indptr = (arrays[f"{place}.{name}"] for name in ("data", "indices", "indptr"))
        counts = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, len(vocabulary)))
        counts.check_format(full_check=True)  # SciPy's kernels trust the indices.
        if isinstance(settings, list):
            pattern, stop_words = settings
            settings = Tokeniser(pattern, stop_words if stop_words == "english" else tuple(stop_words))
        return View._of(
            counts, vocabulary, found(f"{place}.texts"), tokeniser if settings == "own" else settings
        )

    words, *views = (view(place, settings) for place, settings in enumerate(about["tokenisers"]))
    if isinstance(labels := found("labels"), Texts):
        labels = np.fromiter(map(json.loads, labels), object)
    return Corpus._of(words, found("ids"), labels, dict(zip(about["views"], views, strict=True)))


def _settings(view: View) -> Any:
    if type(view.tokeniser) is not Tokeniser:
        return view.tokeniser and "own"
    stop_words = view.tokeniser.stop_words
    return [view.tokeniser.pattern, stop_words if isinstance(stop_words, str) else list(stop_words)]


def _plain(label: Any) -> Any:
    if not isinstance(label, np.generic):
        raise TypeError(f"A stored label must be a text, a number or None, got {label!r}.")
    return label.item()


def _pieces(arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> Iterator[bytes | memoryview]:
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # so that every array is aligned
    codes, end = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}, 0
    header: dict[str, Any] = {"__metadata__": {"cotopic corpus": json.dumps(about)}}
    for name, array in [*((name, arrays[name]) for name in names), ("checksum", np.empty(4, np.uint8))]:
        offsets = [end, end := end + array.nbytes]
        header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield (start := len(text).to_bytes(8, "little") + text)
    checksum = zlib.crc32(start)
    for name in names:
        raw = np.ascontiguousarray(arrays[name]).view(np.uint8)
        for first in range(0, len(raw), _PIECE):
            yield (piece := raw[first : first + _PIECE].data)
            checksum = zlib.crc32(piece, checksum)
    yield checksum.to_bytes(4, "little")


def _mapped(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "numpy") as opened:
            about = (opened.metadata() or {}).get("cotopic corpus")
    except safetensors.SafetensorError as error:
        raise ValueError(f"it is cut short, or not a corpus file ({error})") from None
    if about is None:
        raise ValueError("it is not a corpus file from cotopic.write_corpus")
    with path.open("rb") as file:
        raw = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if zlib.crc32(raw[:-4]) != int.from_bytes(raw[-4:], "little"):
        raise ValueError("it is damaged: its contents do not match their checksum")
    if (about := json.loads(about))["format"] > FORMAT:
        raise ValueError(f"it is in format {about['format']}, newer than this release's; upgrade cotopic")
    start = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(bytes(raw[8:start]))
    del header["__metadata__"]
    return {
        name: np.frombuffer(raw[start:][slice(*entry["data_offsets"])], _DTYPES[entry["dtype"]])
        for name, entry in header.items()
    }, about
