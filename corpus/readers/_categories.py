"""Categories as people type them: spellings that mean the same, and cells that list several items."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

LINES = "\n"  # between the items of a cell that was a list
STRONG = ";|\uff1b\n"
COMMAS = ",\uff0c\u3001\n"

WHOLE = re.compile(r"^([+-]?\d+)[.,]00?$")  # as pandas writes a column of codes with gaps


def spelling(text: str) -> str:
    """Return the key that a category's spellings share. It ignores case, spacing and a final "." or ".0"."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return WHOLE.sub(r"\1", key).removesuffix(".").removesuffix("\u3002") or key


def commonest_spellings(uses: Counter[str]) -> dict[str, str]:
    """Return the commonest spelling of each text, given how often each is used."""
    commonest: dict[str, str] = {}
    return {text: commonest.setdefault(spelling(text), text) for text, _ in uses.most_common()}


def separators(texts: Iterable[str]) -> str:
    """Return the marks between these cells' items: ";" and "|" if any cell has one, or else commas."""
    return STRONG if any(mark in text for text in texts for mark in STRONG.strip()) else COMMAS


def items(text: str, marks: str) -> list[str]:
    """Return the items that a cell lists between any of the `marks`."""
    return [" ".join(item.split()) for item in re.split(f"[{marks}]", text) if item.strip()]


def change_places(cells: Sequence[Sequence[str]]) -> bool:
    """Return whether most of these lists have an item that stands alone or in another place elsewhere.

    The items of "tea, jam" and "jam, milk" do. A surname, as in "Roe, Ann", always comes first.
    """
    places = {(spelling(item), at, len(cell)) for cell in cells for at, item in enumerate(cell)}
    n_places = Counter(item for item, _, _ in places)
    have_one = [any(n_places[spelling(item)] > 1 for item in cell) for cell in cells if len(cell) > 1]
    return 2 * sum(have_one) > len(have_one)


def are_combinations(cells: Sequence[Sequence[str]]) -> bool:
    """Return whether most of the items that these distinct cells list occur in another cell too.

    They do in "mail, phone", "mail" and "phone, chat". They do not in "Yes, often" and "Yes, but rarely".
    """
    combinations = {frozenset(map(spelling, cell)) for cell in cells}
    uses = Counter(item for combination in combinations for item in combination)
    listed = {item for combination in combinations if len(combination) > 1 for item in combination}
    return 2 * sum(uses[item] > 1 for item in listed) > len(listed)
