"""Answers that were probably not meant as the name of a new class."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, takewhile
from operator import eq
from typing import Any

_NO_ANSWER = re.compile(
    r"#?n[/.]a\.?|nan|null|idk|tbd|tbc|skip|unsure|not sure|no idea|(i )?(don\W?t|do not) know|can\W?t tell"
    r"|#(name\?|value!|ref!|div/0!)|[-_./?\uff1f\u2013\u2014\u2026 ]+"
)
_BETWEEN = re.compile(r"\s*[,/|+&]\s*|\s+(?:or|and)\s+")
_MEANT = 3  # times that an odd spelling is given
_SHORTEST = 5  # Shorter words, such as "cat" and "car", differ in one letter by design.


def likely_mistakes(answers: Iterable[Any], classes: Collection[Any] = ()) -> dict[str, str]:
    """Return each answer that is probably a mistake, and why. One of the `classes` never is.

    Of two new spellings, the rarer is suspected; or both, if they are equally common. But "timer" beside
    "time" is meant if it recurs. So is a name with a question mark, unless it is also given without one.
    """
    uses = Counter(answer for answer in answers if isinstance(answer, str))
    names = {_folded(name): name for name in chain(uses, classes) if isinstance(name, str)}
    trusted, found = _Spellings(name for name in classes if isinstance(name, str)), {}
    for answer, count in uses.most_common():
        if answer in classes:
            continue
        text, like = _folded(answer), trusted.like(answer)
        if _NO_ANSWER.fullmatch(text) and not (set(text) == {"-"} and "+" in names):
            found[answer] = "looks like no answer"
        elif (bare := text.strip("?\uff1f ")) != text and (bare in names or _NO_ANSWER.fullmatch(bare)):
            found[answer] = "looks like a guess"
        elif ";" in text or (len(parts := _BETWEEN.split(text)) > 1 and _are_classes(parts, names)):
            found[answer] = "looks like several classes"
        elif like and (count < _MEANT or _letters(like) == _letters(answer)):
            found[answer] = f"may be a slip for {like!r}"
            if like not in classes and uses[like] == uses[answer]:
                found[like] = f"may be a slip for {answer!r}"
        else:
            trusted.add(answer)
    return found


class _Spellings:
    """Names by what is left of them without any one letter, which two that are one slip apart share."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names: dict[str, list[str]] = {}
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        for stem in _stems(name):
            self._names.setdefault(stem, []).append(name)

    def like(self, answer: str) -> str | None:
        near = (name for stem in _stems(answer) for name in self._names.get(stem, ()))
        return next((name for name in near if _is_slip(_spaced(answer), _spaced(name))), None)


def _are_classes(parts: list[str], names: Collection[str]) -> bool:
    """Return whether all the parts are names of classes. But 4,5 is one number."""
    return all(part in names for part in parts) and not all(map(str.isdigit, parts))


def _stems(name: str) -> Iterator[str]:
    yield (letters := _letters(name)[:100])
    yield from (letters[:place] + letters[place + 1 :] for place in range(len(letters)))


def _is_slip(one: str, other: str) -> bool:
    """Return whether they differ only in their spaces, or in a long word by one letter or one swap."""
    if re.findall(r"\d+", one) != re.findall(r"\d+", other):
        return False
    if one.replace(" ", "") == other.replace(" ", ""):
        return True
    start = _in_common(one, other)
    end = _in_common(one[start:][::-1], other[start:][::-1])
    ours, theirs = one[start : len(one) - end], other[start : len(other) - end]
    is_near = max(len(ours), len(theirs)) == 1 or (len(ours) == 2 and ours == theirs[::-1])
    words = (text[text.rfind(" ", 0, start) + 1 :].partition(" ")[0] for text in (one, other))
    return is_near and (ours + theirs).isalpha() and max(map(len, words)) >= _SHORTEST


def _in_common(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _folded(name: str) -> str:
    return name.casefold().strip()


def _letters(name: str) -> str:
    return _spaced(name).replace(" ", "")


def _spaced(name: str) -> str:
    """Return the name with plain spaces, and without a last question mark or the zeros of a whole number."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", re.sub(r"(?<=\d)\.0+$|\?$", "", _folded(name)))
