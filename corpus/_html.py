"""The text that a reader of an HTML page sees."""

import re
from collections import Counter
from html import unescape
from html.entities import html5

_HIDING = r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)"
_NAMED = re.compile(r"\s*(?:[a-z]+)?[.#][A-Za-z][\w-]*\s*", re.ASCII)
_INLINE = "a, abbr, b, big, code, em, font, i, mark, s, small, span, strike, strong, sub, sup, tt, u, wbr"

_ELEMENTS = (
    f"{_INLINE.replace(', ', '|')}|address|article|blockquote|body|br|caption|center|cite|col|colgroup|dd|"
    "del|div|dl|dt|figcaption|figure|footer|h[1-6]|head|header|hr|html|img|ins|kbd|label|li|link|meta|ol|"
    r"p|pre|q|script|section|style|table|tbody|td|tfoot|th|thead|title|tr|ul|[ovw]:\w+|st1:\w+"
)
_TAG = re.compile(r"<(/?)([a-z][^\s/<>]*)|<!--.*?(?:-->|\Z)", re.IGNORECASE | re.DOTALL)
_MARKUP = re.compile(
    rf"</(?:{_ELEMENTS})\s*>|<br\s*/?>|<(?:a|img)\s+\w+=|\A\s*<(?:p|div|html|ul|ol)(?:>\S|\s+[\w-]+=)",
    re.IGNORECASE,
)
_NO_TAG = re.compile(
    rf"<(?!/?(?:{_ELEMENTS})(?:\s*/?|\s[^<>=]*=[^<>]*)>|!--|[!?][^<>]*>)", re.IGNORECASE
)  # "<" that starts no tag
_ENTITY = re.compile(r"&(?:[a-z]\w{1,30}|#\d{1,7}|#x[\da-f]{1,6});", re.IGNORECASE)
_UNSEEN = {"script": "</script", "style": "</style", "title": "</title", "!--": "-->"}  # and what ends each
_DEEPEST = 100  # open elements of one name: deeper than a real page, and shallow enough to parse quickly


def cell_text(cell: str) -> str:
    """Return the visible text of a cell that is HTML, escaped or not. Any other cell is returned as it is.

    A cell counts as HTML if it closes an element or breaks a line. A question that mentions "<div>" does
    neither. Angle brackets that are not an HTML tag are kept, as in "List<String>" or "<ann@example.org>".
    """
    if "&" in cell and not _MARKUP.search(cell):
        cell = _ENTITY.sub(_character, cell)
    if "<" not in cell or not _MARKUP.search(cell):
        return cell
    for name, end in _UNSEEN.items():  # One that never ends would hide the rest of the cell.
        if re.search(f"<{name}", cell, re.IGNORECASE):
            *ended, rest = re.split(f"({end})", cell, flags=re.IGNORECASE)
            cell = "".join(ended) + re.sub(f"<(?={name})", "&lt;", rest, flags=re.IGNORECASE)
    return re.sub(r"\n\s*\n", "\n\n", visible_text(_NO_TAG.sub("&lt;", cell))).strip()


def visible_text(html: str) -> str:
    """Return a page's text, with an empty line between paragraphs and ">" before each quoted line."""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(_shallow(html))
    if (body := page.body) is None:  # a set of frames
        return ""
    hidden = [node for node in body.css("[style]") if re.search(_HIDING, node.attrs["style"] or "", re.I)]
    styles = "".join(sheet.text() for sheet in page.css("style"))
    unseen = ["script, style, template, title, [hidden]", *_hidden_classes(styles)]
    for node in [*hidden, *body.css(", ".join(unseen))]:
        node.decompose(recursive=False)
    for node in body.css(f":not({_INLINE}, body)"):
        node.insert_before("\n")
        node.insert_after("" if node.tag == "br" else "\n")
    for node in reversed(body.css("blockquote[type=cite], blockquote.gmail_quote")):
        node.replace_with(re.sub(r"(?m)^", "> ", node.text().strip()))
    return body.text()


def _character(entity: re.Match[str]) -> str:
    """Return the character of an entity such as "&amp;". An unknown one, as in a URL, is kept."""
    return unescape(entity[0]) if entity[0][1] == "#" else html5.get(entity[0][1:], entity[0])


def _shallow(html: str) -> str:
    """Return the page with its nesting limited, as browsers limit it.

    For every tag the parser searches the open elements, so unclosed ones would take quadratic time.
    """
    depths: Counter[str] = Counter()

    def limited(tag: re.Match[str]) -> str:
        if not (name := (tag[2] or "").lower()):  # a comment
            return tag[0]
        if not tag[1] and depths[name] == _DEEPEST and name != "br":
            return f"</{name}>{tag[0]}"
        depths[name] = max(depths[name] + (-1 if tag[1] else 1), 0)
        return tag[0]

    return _TAG.sub(limited, html) if html.count("<") > _DEEPEST else html


def _hidden_classes(styles: str) -> list[str]:
    """Return the selectors of the classes and ids that a style sheet hides outside any @media rule."""
    found, before, depth = list[str](), "", 0
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", styles):
        if brace == "}" and depth == 1 and re.search(_HIDING, text, re.I):
            found += filter(_NAMED.fullmatch, before.split(","))
        before, depth = text, max(depth + (1 if brace == "{" else -1), 0)
    return found
