"""A real corpus that needs no download."""

import inspect
import re
from collections import Counter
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
_MIN_LENGTH = 100  # characters. A shorter docstring is a one-line stub.
# A paragraph comes from a template if more docstrings than this have one that opens in the same way.
_MOST_COPIES, _OPENING = 10, 30  # docstrings, characters

# numpydoc's sections that hold arguments, code, citations and lists of names in place of prose.
_NOT_PROSE = re.compile(
    r"^(?!Notes\n)\w[\w ]*\n-{3,}\n.*?(?=^Notes\n-+\n|\Z)|\*\*Array API Standard Support\*\*.*",
    re.DOTALL | re.MULTILINE,
)
# A ufunc's signature, a heading, a reST directive, and an indented formula, table or program.
_NOT_A_PARAGRAPH = re.compile(r"\w+\(.*\)$|\.\. |\s|[=+-]{3}")
_LATEX = re.compile(r":math:`[^`]*\\[^`]*`")
# reST's roles and quotes, and the paths to names, which would give the label away.
_MARKUP = re.compile(rf":\w+:(?=`)|[`~]|(?<=\])_|\b(?:scipy\.\w+\.?|(?:{'|'.join(_SUBPACKAGES)})\.(?=\w))")


def load_scipy_docstrings() -> Corpus:
    """Return the prose of the installed SciPy's docstrings, labelled with their 12 subpackages.

    There are about 1,000 documents; the exact number depends on SciPy's version. Whatever would give a label
    away is left out: the paths to names, and the paragraphs that a subpackage repeats from a template.
    """
    names: dict[tuple[str, ...], str] = {}  # By text, so that an alias adds no second copy.
    for subpackage in _SUBPACKAGES:
        module = import_module(f"scipy.{subpackage}")
        for name in sorted(module.__all__):
            if callable(member := vars(module).get(name)):
                names.setdefault(_paragraphs(member.__doc__ or ""), f"{subpackage}.{name}")
    copies = Counter(opening for paragraphs in names for opening in {each[:_OPENING] for each in paragraphs})
    texts = {
        name: "\n\n".join(each for each in paragraphs if copies[each[:_OPENING]] <= _MOST_COPIES)
        for paragraphs, name in names.items()
    }
    ids = [name for name, text in texts.items() if len(text) >= _MIN_LENGTH]
    labels = [name.partition(".")[0] for name in ids]
    return Corpus.from_texts([texts[name] for name in ids], ids=ids, labels=labels, tokeniser=WORDS)


def _paragraphs(docstring: str) -> tuple[str, ...]:
    prose = re.sub(r"(?m)^Notes\n-+$", "", _NOT_PROSE.sub("", inspect.cleandoc(docstring)))
    blocks = (block.strip("\n") for block in re.split(r"\n\s*\n", prose))
    kept = (block for block in blocks if block and not _NOT_A_PARAGRAPH.match(block))
    return tuple(_MARKUP.sub("", _LATEX.sub("...", " ".join(block.split()))) for block in kept)
