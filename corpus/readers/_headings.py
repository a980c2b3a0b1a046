"""What a column's name says about its whole numbers. By their cells alone, stores 1 to 40 could be ages."""

import re
import unicodedata
from itertools import takewhile
from typing import Literal

Meaning = Literal["code", "measure", "date"]

_NOUNS: dict[Meaning, str] = {
    "code": """
        id key code cod codigo codice zip zipcode postcode plz fips naics sku
        category type kind class group cluster segment topic intent reason status condition arm
        store shop branch outlet site office location warehouse plant clinic hospital school route filiale
        region area zone district county state province country city town ward precinct market territory
        department dept division team queue channel company firm vendor supplier brand product item model
        user customer client account agent employee author speaker sender respondent participant patient
        address speech document doc thread conversation session household family person member
        party language occupation industry sector tienda magasin
    """,
    "measure": """
        age year yr week day time duration tenure experience alter jahr annee ano anno edad idade leeftijd
        rating score nps satisfaction rank percent pct rate bewertung
        count cnt total sum quantity qty amount frequency freq children anzahl
        size length len width height weight distance temperature dose population
        price cost income salary wage revenue spend budget preis prix precio
    """,
    "date": """
        date datum fecha datetime timestamp created updated opened closed sent received submitted posted
    """,
}
_MEANINGS = {noun: meaning for meaning, nouns in _NOUNS.items() for noun in nouns.split()}
_NUMBERINGS = {"number", "no", "nr", "num", "nummer", "#"}
_PREPOSITIONS = {"of", "at", "on", "in", "per", "since", "for", "to", "from", "by", "de"}
_AMOUNT = re.compile(r"(n|nb|num|#|(number|no) of|anzahl) .|(.* )?how (many|much|old|long|often|likely)\b")
_PLURAL = re.compile(r"\w{2,}[^isu]s")


def meaning_of(name: str) -> Meaning | None:
    """Return whether a name is that of codes, of a measurement or of dates, or None if it does not say.

    Its head noun decides, so "store_size" is a measure, and "age group" and "country of birth" are codes.
    """
    if not (words := _words(name)):
        return None
    if _AMOUNT.match(" ".join(words)):
        return "measure"
    if {"which", "what"} & set(words):  # In a question, the head comes first.
        return next(filter(None, map(_MEANINGS.get, words)), None)
    *before, head = words[0], *takewhile(lambda word: word not in _PREPOSITIONS, words[1:])
    if before and head in _NUMBERINGS:  # Weeks are numbered in order, and stores are not.
        return "measure" if _MEANINGS.get(before[-1]) == "measure" else "code"
    if head in _MEANINGS:
        return _MEANINGS[head]
    if before[:1] == ["id"]:
        return "code"
    is_counted = _PLURAL.fullmatch(head) and _MEANINGS.get(head[:-1], "measure") == "measure"  # "visits"
    return "measure" if is_counted else None


def _words(name: str) -> list[str]:
    """Return the words of "StoreID", "store_id" or "Año", in lower case and without accents."""
    spaced = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold()
    return re.findall(r"[^\W\d_]+|#", "".join(c for c in spaced if not unicodedata.combining(c)))
