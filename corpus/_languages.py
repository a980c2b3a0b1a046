"""Languages: their codes, their stop words, and which of them a collection is written in."""

import re
from collections.abc import Sequence, Set
from functools import cache

import numpy as np

from cotopic.corpus._function_words import FUNCTION_WORDS, QUOTED_ENGLISH, SUPPLEMENTS
from cotopic.corpus._words import HAN, KANA, THAI, UNSPACED, plain, segmented

TURKIC = ("az", "tr")

_CODE = re.compile(r"([a-z]{2,3})(?:[-_]\w+)*")
_SAME_LIST = {"nb": "no", "nn": "no"}
_SCRIPTS = {"ja": f"[{KANA}]", "zh": f"[{HAN}]", "th": f"[{THAI}]", "ko": r"[\uac00-\ud7a3]"}
_LEAST_SHARE = 0.05  # of the documents, for a language to count. A few foreign quotations stay below it.
_LEAST_DENSITY = 0.1  # of function words among a document's distinct words; prose has three times as many
_FEWEST_WORDS = 3  # distinct function words in all: one or two may be another language's nouns


def codes(language: str) -> list[str]:
    """Return the language codes in a text such as "de", "pt-BR" or "de,fr"."""
    parts = language.lower().split(",") if isinstance(language, str) else [""]
    matches = [match for part in parts if (match := _CODE.fullmatch(part.strip()))]
    if len(matches) < len(parts):
        raise ValueError(
            f"language must be an ISO 639 code such as 'de', or 'de,fr' for two; got {language!r}."
        )
    return [_SAME_LIST.get(match[1], match[1]) for match in matches]


def listed() -> list[str]:
    """Return the languages that have a stop list, ours first."""
    import stopwordsiso

    return [*FUNCTION_WORDS, *sorted(stopwordsiso.langs() - FUNCTION_WORDS.keys())]


@cache
def stop_list(code: str) -> frozenset[str]:
    if code in FUNCTION_WORDS:
        return frozenset(FUNCTION_WORDS[code].split())
    import stopwordsiso

    words = plain("\n".join([*stopwordsiso.stopwords(code), *SUPPLEMENTS.get(code, "").split()]))
    return frozenset(word for word in words.split("\n") if word and " " not in word)


def stop_words(languages: Sequence[str]) -> frozenset[str]:
    return frozenset(QUOTED_ENGLISH.split()).union(*map(stop_list, languages))


def detect(texts: Sequence[str]) -> list[str]:
    """Return the languages of these texts, the commonest first. If none is recognised, return English."""
    texts = [text for text in map(plain, texts) if text.strip()]
    fewest = max(1.0, _LEAST_SHARE * len(texts))
    spaced = (text if text.isascii() else UNSPACED.sub(" ", text) for text in texts)
    documents = [set(pattern.findall(text)) for pattern, text in map(segmented, spaced)]
    found = _by_script(texts, fewest) | _by_function_words(documents, fewest)
    return sorted(found, key=found.__getitem__, reverse=True) or ["en"]


def _by_script(texts: Sequence[str], fewest: float) -> dict[str, int]:
    """Return the number of documents in each language that has a script of its own."""
    texts = [text for text in texts if not text.isascii()]
    found = {code: sum(bool(re.search(script, text)) for text in texts) for code, script in _SCRIPTS.items()}
    found["zh"] -= found["ja"] + found["ko"]  # These use Han too, and a few Japanese titles use nothing else.
    if found["zh"] < found["ja"] / 4:
        del found["zh"]
    return {code: count for code, count in found.items() if count >= fewest}


def _by_function_words(documents: Sequence[Set[str]], fewest: float) -> dict[str, int]:
    """Return the number of documents in each language, as told by its function words.

    Languages are chosen greedily. A further one needs documents in which it has more function words than any
    earlier one, including words that the earlier ones lack. So Spanish does not bring in Portuguese.
    """
    vocabulary = set().union(*documents)
    lists = {code: stop_list(code) & vocabulary for code in listed() if code not in _SCRIPTS}
    lists = {code: words for code, words in lists.items() if len(words) >= _FEWEST_WORDS}
    needed = np.maximum(2, _LEAST_DENSITY * np.array([len(words) for words in documents]))

    def hits(words: Set[str]) -> np.ndarray:
        return np.array([len(words & document) for document in documents])

    totals = {code: hits(words) for code, words in lists.items()}
    found: dict[str, int] = {}
    explained, lead = frozenset[str](), np.zeros(len(documents))
    while lists:
        own: dict[str, list[int]] = {}
        for code, words in lists.items():
            if (leads := (totals[code] > lead) & (totals[code] >= needed)).sum() < fewest:
                continue
            fresh = words - explained
            rows = np.flatnonzero(leads & (hits(fresh) >= needed)).tolist()
            if (
                len(rows) >= fewest
                and len(set().union(*(fresh & documents[r] for r in rows))) >= _FEWEST_WORDS
            ):
                own[code] = rows
        if not own:
            break
        best = max(own, key=lambda code: totals[code][own[code]].sum())
        found[best] = len(own[best])
        explained, lead = explained | lists.pop(best), np.maximum(lead, totals[best])
    return found
