"""The text that a reader of an HTML page sees."""

import re

_HIDING = r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)"
_NAMED = re.compile(r"\s*(?:[a-z]+)?[.#][A-Za-z][\w-]*\s*", re.ASCII)
_INLINE = "a, abbr, b, big, code, em, font, i, mark, s, small, span, strike, strong, sub, sup, tt, u, wbr"


def visible_text(html: str) -> str:
    """With an empty line between paragraphs, and with ">" before the lines of a quoted message."""
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(html)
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


def _hidden_classes(styles: str) -> list[str]:
    """The classes and ids that style sheets hide on every screen, which is to say outside any @media."""
    found, before, depth = list[str](), "", 0
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", styles):
        if brace == "}" and depth == 1 and re.search(_HIDING, text, re.I):
            found += filter(_NAMED.fullmatch, before.split(","))
        before, depth = text, max(depth + (1 if brace == "{" else -1), 0)
    return found
