"""Normalising a text in any script, and the patterns that find its words."""

import html
import re
import unicodedata
from functools import cache
from itertools import groupby

HAN = r"\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
KANA = r"\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe"
THAI = r"\u0e01-\u0e3a\u0e40-\u0e45\u0e47-\u0e4e"
# With Lao, Burmese and Khmer, these scripts put no space between words.
UNSPACED = re.compile(rf"([{HAN}{KANA}{THAI}\u0e81-\u0ecd\u0edc-\u0edf\u1000-\u109f\u1780-\u17d3]+)")

# The dictionary cuts what it does not know into characters. Two or three that stand alone are a name.
_UNKNOWN_NAME = re.compile(rf"[{HAN}](?: [{HAN}]){{1,2}}")

# Saved terminal output has these, and the closing "m" would join the word that follows.
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_ENTITY = re.compile(r"&#?[a-zA-Z0-9]{2,8};")
_LINE_END_HYPHEN = re.compile(r"-(?<=[^\W\d_]{2}-)\r?\n[ \t]*(?=[^\W\d_])")
# Unicode's default ignorable characters, and the stroke that stretches Arabic.
_INVISIBLE = (
    r"\xad\u034f\u061c\u0640\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff"
)
# NFKC would make letters and digits of the numero sign, trade marks, and a footnote's raised number.
_RESPELLED = dict.fromkeys("\u2116\u2120\u2122\u2070\xb9\xb2\xb3\u2074\u2075\u2076\u2077\u2078\u2079", " ")
_RESPELLED |= dict.fromkeys("\xb4\u2018\u2019\u02bc\u2032", "'") | dict.fromkeys("\u2010\u2011", "-")
_TYPESET = re.compile(
    rf"[{_INVISIBLE}{''.join(_RESPELLED)}]"
    r"(?<![\u0600-\u0dff][\u200c\u200d])"  # Joiners are spelling in the Arabic and Indic scripts.
    r"(?:(?<=\xad)[ \r]*\n\s*)?"  # A soft hyphen takes its line break with it.
)

_CONTRACTED = "he here how it let she that there what when where who why"
_POSSESSIVE = re.compile(r"'s\b(?<=\w's)" + "".join(rf"(?<!\b{word}'s)" for word in _CONTRACTED.split()))
_ELIDED = "c d j l m n s t qu jusqu lorsqu puisqu un all dall dell nell sull quell quest anch"
_AFTER_ELISION = re.compile(
    "'(?=[aeiouyhàâèéêìíîòóôùúœ])(?:" + "|".join(rf"(?<=\b{word}')" for word in _ELIDED.split()) + ")"
)
_TURKISH_SUFFIX = re.compile(r"'(?<=\w')\w+")

# Latin, Greek and Cyrillic letters and punctuation need no more than the simplest pattern.
_BEYOND_ALPHABETS = re.compile(r"[^\x00-\u02ff\u0370-\u0482\u1e00-\u1fff\u200e-\u20cf]")
# Most text has no combining marks, and a pattern that allows for them is three times slower.
_MAY_HAVE_MARKS = re.compile(
    r"[\u0300-\u036f\u0483-\u200d\u20d0-\u20ff\u2cef-\u2dff\u302a-\u302f\u3099\u309a\ua66f-\uabff\ufb1e"
    r"\ufe20-\ufe2f\U00010000-\U0001efff]"
)


def lower_case(text: str, turkic: bool = False) -> str:
    """Return the text in lower case and NFC. In Turkic languages, a capital I becomes a dotless one."""
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("İ", "i")
    return (text.replace("I", "\u0131") if turkic else text).lower()


def plain(text: str, turkic: bool = False) -> str:
    """Return the text in lower case, without typographic variants, possessives and elided articles."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _TYPESET.sub(lambda found: _RESPELLED.get(found[0], ""), text))
        # NFKC takes apart a vowel of Thai and Lao that their dictionaries have whole.
        text = text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
    text = lower_case(_LINE_END_HYPHEN.sub("", text) if "\n" in text else text, turkic)
    if "'" not in text:
        return text
    return _TURKISH_SUFFIX.sub("", text) if turkic else _without_elisions(_POSSESSIVE.sub("", text))


def _without_elisions(text: str) -> str:
    """Return the text without the elided words of French, Italian and Catalan, as in l'eau."""
    *before, last = _AFTER_ELISION.split(text)
    return "".join(piece.rstrip("abcdefghijklmnopqrstuvwxyz") for piece in before) + last


def segmented(text: str) -> tuple[re.Pattern[str], str]:
    """Return the fastest pattern for the words of a `plain` text, and the text with spaces between them."""
    if text.isascii() or not _BEYOND_ALPHABETS.search(text):
        return _word(False, False), text
    if is_unspaced := len(pieces := UNSPACED.split(text)) > 1:
        from icu4py.breakers import WordBreaker

        cut = " ".join(WordBreaker("\n".join(pieces[1::2]), "")).split(" \n ")
        pieces[1::2] = [run.replace(" ", "") if _UNKNOWN_NAME.fullmatch(run) else run for run in cut]
        text = " ".join(pieces)
    return _word(_has_marks(text), is_unspaced), text


def alphanumeric_pattern(text: str) -> re.Pattern[str]:
    """Return the fastest pattern for runs of 2 to 40 letters and digits that start with a letter."""
    return _alphanumeric(not text.isascii() and _has_marks(text))


def _has_marks(text: str) -> bool:
    return _MAY_HAVE_MARKS.search(text) is not None


@cache
def _word(marks: bool, unspaced: bool) -> re.Pattern[str]:
    start, letter, end = _parts(marks)
    word = rf"[^\W\d_]'?{letter}{{1,39}}+(?:'{letter}{{1,39}})*"
    if unspaced:  # One Han character can be a word. One or two hiragana are a particle or an ending.
        word = rf"(?![\u3041-\u3096]{{2}}\b)(?:{word}|[{HAN}])"
    return re.compile(start + word + end)


@cache
def _alphanumeric(marks: bool) -> re.Pattern[str]:
    start, letter, end = _parts(marks)
    return re.compile(rf"{start}[^\W\d_]{letter}{{1,39}}{end}")


@cache
def _parts(marks: bool) -> tuple[str, str, str]:
    """Return the patterns of a word's start, inner letter and end.

    With `marks` they allow combining marks. Without those, Hindi, Tamil or Thai would be cut at every vowel.
    """
    if not marks:
        return r"\b", r"\w", r"\b"
    points = [point for point in range(0x1F000) if unicodedata.category(chr(point)) in ("Mn", "Mc")]
    points = [point for point in points if not 0xFE00 <= point <= 0xFE0F]  # These choose an emoji's style.
    runs = ([point for _, point in run] for _, run in groupby(enumerate(points), lambda at: at[1] - at[0]))
    inner = r"[\w" + "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs) + "]"
    return rf"(?<!{inner})", rf"(?:[\u200c\u200d]?{inner})", rf"(?!{inner})"
