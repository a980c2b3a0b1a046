"""Arrays that are written a block at a time, and that move to the disk when they grow large.

A large one is a mapping of a temporary file with no name. The system keeps as much of it in memory as there
is room for, and frees the file when the array goes, even if the process is killed.
"""

import mmap
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cotopic.runtime import saved

# bytes of one array. A corpus has about six, so they stay within any machine's memory.
IN_MEMORY = 64 * 2**20
_ZEROS = 2**20  # written at once, so that `zeros` needs only a few megabytes


class Spool:
    """A flat array that grows at its end."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._pending = np.dtype(dtype), bytearray()
        self._file: IO[bytes] | None = None

    def extend(self, values: ArrayLike) -> None:
        self.write(np.ascontiguousarray(values, self._dtype).reshape(-1).data)

    def write(self, raw: bytes | memoryview) -> None:
        self._pending += raw
        if len(self._pending) > (IN_MEMORY if self._file is None else IN_MEMORY // 16):
            self._spill()

    def finish(self) -> np.ndarray:
        if self._file is None:
            return np.frombuffer(self._pending, self._dtype)
        with self._spill() as file:
            return np.frombuffer(mmap.mmap(file.fileno(), 0), self._dtype)

    def _spill(self) -> IO[bytes]:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            while self._pending:
                del self._pending[: self._file.write(self._pending)]
        except OSError as error:
            cause = f"{error.strerror} for a large corpus's temporary files, which go where TMPDIR says"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return self._file


def zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Return an array of zeros, on the disk if it is large.

    They are all written now. A full disk then raises an error here, instead of killing the process later.
    """
    spool = Spool(dtype)
    for start in range(0, size, _ZEROS):
        spool.extend(np.zeros(min(_ZEROS, size - start), dtype))
    return spool.finish()


@saved("Texts")
class Texts(Sequence[str]):
    """Strings as one array of UTF-8. An index gives a string; a slice, a mask or rows give `Texts`."""

    def __init__(self, utf8: np.ndarray, ends: np.ndarray) -> None:
        self.utf8, self.ends = utf8, ends

    def __len__(self) -> int:
        return len(self.ends)

    @overload
    def __getitem__(self, rows: int) -> str: ...
    @overload
    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Texts": ...
    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, int | np.integer):
            return as_texts(self[row] for row in np.arange(len(self))[rows])
        row = range(len(self))[rows]
        start = self.ends[row - 1] if row else 0
        return str(self.utf8[start : self.ends[row]].data, "utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self, object, len(self)).astype(dtype or object)

    def __repr__(self) -> str:
        return f"Texts({len(self):,} strings)"


class TextSpool:
    """`Texts` that grow at their end."""

    def __init__(self) -> None:
        self._utf8, self._ends, self._size = Spool(np.uint8), array("q"), 0

    def append(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"Every text must be a string, but row {len(self._ends)} is {text!r:.40}.")
        self._utf8.write(raw := text.encode("utf-8", "surrogatepass"))
        self._size += len(raw)
        self._ends.append(self._size)

    def finish(self) -> Texts:
        return Texts(self._utf8.finish(), np.array(self._ends, np.int64))


def as_texts(texts: Iterable[str]) -> Texts:
    if isinstance(texts, Texts):
        return texts
    if isinstance(texts, str | bytes):
        raise TypeError("Expected a list of texts, got a single one: wrap it in a list.")
    spool = TextSpool()
    for text in texts:
        spool.append(text)
    return spool.finish()
