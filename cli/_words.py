"""The flags that say what a word is."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from cotopic.corpus import Corpus, Tokeniser, entries, reading, with_vectors

_NAMED_LISTS: dict[str, Any] = {"auto": "auto", "english": "english", "none": ()}


def tokeniser(args: Namespace) -> Tokeniser | None:
    """None if no flag was given."""
    asked = {"pattern": args.token_pattern, "language": args.language, "phrases": args.phrases}
    asked["leave_out"] = args.leave_out
    if (listed := args.stop_words) is not None:
        asked["stop_words"] = _stop_words(listed, args.encoding)
    if (listed := args.extra_stop_words) is not None:
        is_file = Path(listed).expanduser().is_file() or re.search(r"[/\\]|\.(?:txt|csv)$", listed)
        asked["extra_stop_words"] = _split(_lines(listed, args.encoding) if is_file else [listed])
    if isinstance(args.phrases, Path):
        asked["phrases"] = _lines(args.phrases, args.encoding)
    asked = {name: value for name, value in asked.items() if value is not None}
    return Tokeniser(**asked) if asked else None


def as_before(corpus: Corpus, earlier: Corpus | None) -> Corpus:
    """With all its words, as the tokeniser of an earlier fit finds them."""
    if earlier is None or corpus.texts is None or earlier.tokeniser in (None, corpus.tokeniser):
        return corpus
    return recounted(corpus, earlier.tokeniser)


def recounted(corpus: Corpus, tokeniser: Any) -> Corpus:
    """The corpus with all the words that another tokeniser finds in its texts."""
    assert corpus.texts is not None
    known: dict[str, Any] = {"ids": corpus.ids, "views": corpus.views, "tokeniser": tokeniser}
    return with_vectors(Corpus.from_texts(corpus.texts, min_count=1, **known), corpus.vectors, corpus.encoder)


def _stop_words(listed: str, encoding: str) -> Any:
    if listed.lower() in _NAMED_LISTS:
        return _NAMED_LISTS[listed.lower()]
    if not Path(listed).expanduser().is_file():
        raise ValueError(
            f"--stop-words takes auto, english, none or a file of words, and there is no file {listed!r}. "
            "For another language's list, see --language."
        )
    return _split(_lines(listed, encoding))


def _lines(name: str | Path, encoding: str) -> list[str]:
    with reading(file := Path(name).expanduser()):
        return list(filter(None, entries(file, encoding)))


def _split(lines: list[str]) -> list[str]:
    return re.findall(r"[^\s,;\u3001\uff0c]+", " ".join(lines))
