"""The options that say what a word is, and which words are kept."""

import re
from pathlib import Path
from typing import Any

from cotopic.corpus import MIN_COUNT, Corpus, Tokeniser, entries, reading, with_vectors
from cotopic.workflows._interface import bare, option
from cotopic.workflows._options import Options

FOR_THE_TOKENISER = ("language", "stop_words", "extra_stop_words", "phrases", "leave_out", "token_pattern")

_NAMED_LISTS: dict[str, Any] = {"auto": "auto", "english": "english", "none": ()}


def tokeniser(options: Options) -> Tokeniser | None:
    """Return the tokeniser that the options describe, or None if none of them was given."""
    asked = {name: value for name, value in options.given.items() if name in FOR_THE_TOKENISER}
    if isinstance(listed := options.stop_words, str):
        asked["stop_words"] = _stop_words(listed, options.encoding)
    if isinstance(listed := options.extra_stop_words, str):
        is_file = Path(listed).expanduser().is_file() or re.search(r"[/\\]|\.(?:txt|csv)$", listed)
        asked["extra_stop_words"] = _split(_lines(listed, options.encoding) if is_file else [listed])
    if isinstance(options.phrases, Path):
        asked["phrases"] = _lines(options.phrases, options.encoding)
    return Tokeniser(asked.pop("token_pattern", None), **asked) if asked else None


def pruned(corpus: Corpus, options: Options, *, is_counted: bool) -> Corpus:
    """Return the corpus without its rare and common words. If it `is_counted`, none goes by default."""
    if not corpus.counts.nnz:
        causes = ", ".join(map(option, ("text", "stop_words", "token_pattern")))
        raise ValueError(f"no word is left in any document; check {causes}")
    if (min_count := options.min_count) is None and not is_counted:
        n_tokens = corpus.counts.data.sum()  # In a small collection, even useful words are rare.
        min_count = MIN_COUNT if n_tokens >= 50_000 else 2 if n_tokens >= 2_000 else 1
    max_share = 1.0 if options.max_share is None else options.max_share
    kept = corpus.prune(min_count=min_count or 0, max_share=max_share, max_words=options.max_words)
    if not kept.counts.nnz:
        causes = " and ".join(map(option, ("min_count", "max_share")))
        raise ValueError(f"no word is left in any document; check {causes}")
    return kept


def as_before(corpus: Corpus, earlier: Corpus | None) -> Corpus:
    """Return the corpus with all its words, as the tokeniser of an earlier fit finds them."""
    if earlier is None or corpus.texts is None or earlier.tokeniser in (None, corpus.tokeniser):
        return corpus
    return recounted(corpus, earlier.tokeniser)


def recounted(corpus: Corpus, tokeniser: Any) -> Corpus:
    """Return the corpus with all the words that another tokeniser finds in its texts."""
    assert corpus.texts is not None
    known: dict[str, Any] = {"ids": corpus.ids, "views": corpus.views, "tokeniser": tokeniser}
    return with_vectors(Corpus.from_texts(corpus.texts, min_count=1, **known), corpus.vectors, corpus.encoder)


def _stop_words(listed: str, encoding: str | None) -> Any:
    if listed.lower() in _NAMED_LISTS:
        return _NAMED_LISTS[listed.lower()]
    if not Path(listed).expanduser().is_file():
        raise ValueError(
            f"{bare('stop_words')} takes auto, english, none or a file of words, and there is no file "
            f"{listed!r}. For another language's list, see {option('language')}."
        )
    return _split(_lines(listed, encoding))


def _lines(name: str | Path, encoding: str | None) -> list[str]:
    with reading(file := Path(name).expanduser()):
        return list(filter(None, entries(file, encoding)))


def _split(lines: list[str]) -> list[str]:
    return re.findall(r"[^\s,;\u3001\uff0c]+", " ".join(lines))
