"""A real corpus that needs no download."""

import inspect
import re
from importlib import import_module

from cotopic.corpus import Corpus
from cotopic.datasets._files import WORDS

_SUBPACKAGES = (
    "fft",
    "integrate",
    "interpolate",
    "io",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "spatial",
    "special",
    "stats",
)
_MIN_LENGTH = 200

# numpydoc's sections that hold code, citations and lists of names in place of prose.
_NOT_PROSE = re.compile(
    r"^(?:Examples|References|See Also|Methods)\n-+\n.*?(?=^\w[\w ]*\n-+\n|\Z)", re.DOTALL | re.MULTILINE
)
# Section headings, SciPy's stock note on array libraries, and reST directives and roles.
_MARKUP = re.compile(
    r"^\w[\w ]*\n-+$|\*\*Array API Standard Support\*\*(?s:.*)|\.\. [\w-]+::|:\w+:", re.MULTILINE
)


def load_scipy_docstrings() -> Corpus:
    """The prose in the docstrings of the installed SciPy's public names, labelled with 12 subpackages.

    There are about 1,200 documents; the exact number depends on SciPy's version.
    """
    names: dict[str, str] = {}  # By text, so that an alias adds no second copy.
    for subpackage in _SUBPACKAGES:
        module = import_module(f"scipy.{subpackage}")
        for name in sorted(module.__all__):
            member = vars(module).get(name)
            if callable(member) and len(text := _prose(member.__doc__ or "")) >= _MIN_LENGTH:
                names.setdefault(text, f"{subpackage}.{name}")
    ids = list(names.values())
    return Corpus.from_texts(names, ids=ids, labels=[name.partition(".")[0] for name in ids], tokeniser=WORDS)


def _prose(docstring: str) -> str:
    return _MARKUP.sub("", _NOT_PROSE.sub("", inspect.cleandoc(docstring))).strip()
