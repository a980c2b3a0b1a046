"""Removing quoted replies and boilerplate from a message."""

import re
from collections.abc import Callable

_FROM = r"(?:from|von|de|da|van|fra|från|od)"
_NEXT = r"(?:sent|date|to|cc|gesendet|datum|an|envoyé|à|enviado(?: el)?|para|inviato|verzonden|aan)"
_ORIGINAL = r"-{2,} ?(?:original message|ursprüngliche nachricht|message d'origine|mensaje original)"
_FORWARDED = r"-{2,} ?forwarded (?:by|message)|begin forwarded message"
_WROTE = r"(?:wrote|schrieb|a écrit|escribió|ha scritto|schreef)"
_ATTRIBUTION = rf"(?:on|am|le|el|il|op) .{{0,200}}(?:\n.{{0,200}})?{_WROTE}"

# Below any of these, a mail program appends an earlier message whole. The last is Lotus Notes's.
_EARLIER = re.compile(
    rf"(?im)^[ \t*]*+(?:(?P<forwarded>{_FORWARDED})|{_ORIGINAL}|{_FROM} ?:.*\n[ \t*]*{_NEXT} ?:"
    r"|to:.*\n(?:.+\n){0,9}?[ \t]*cc:)"
)
_QUOTED_LINE = re.compile(r"(?m)^[ \t]*+>.*")
_BOILERPLATE = re.compile(
    rf"(?im)^[ \t>*]*+(?:(?:(?:{_FROM}|{_NEXT}) ?:|{_ORIGINAL}|{_FORWARDED}).*|subject:"
    rf"|{_ATTRIBUTION}.{{0,100}}:\s*?$|(?:sent from my|get outlook for) .{{1,30}}$"
    r"|-- \n(?:.+\n?){0,10})"  # a signature
)
_LEGAL = re.compile(
    r"confidential|privileged|intended (?:only |solely )?(?:recipient|for the)|prohibited|in error"
    r"|notify the sender|unauthori[sz]ed"
)
_LEGAL_TERMS = 3  # in a paragraph that is a disclaimer. Ordinary mail uses one or two.


def without_boilerplate(text: str) -> str:
    """Return a message without signatures, disclaimers, and the headers of the messages that it quotes."""
    paragraphs = _BOILERPLATE.sub("", text.replace("\r\n", "\n")).split("\n\n")
    return "\n\n".join(part for part in paragraphs if len(set(_LEGAL.findall(part.lower()))) < _LEGAL_TERMS)


def without_quotes(text: str) -> str:
    """Return a message without boilerplate and quoted replies. A forwarded message is kept."""
    if (earlier := _EARLIER.search(text := text.replace("\r\n", "\n"))) and not earlier["forwarded"]:
        text = text[: earlier.start()]
    return without_boilerplate(_QUOTED_LINE.sub("", text))


LEAVE_OUT: dict[str, Callable[[str], str]] = {
    "nothing": str,
    "boilerplate": without_boilerplate,
    "quotes": without_quotes,
}
