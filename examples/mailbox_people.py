"""Groups of people in a mailbox, and what each group writes about.

    python -m examples.mailbox_people [FOLDER]

Without a folder of mail, it makes some up.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import cotopic
from cotopic.mdc import InteractionGraph

TEAMS = {
    "finance": "invoice budget audit payment ledger forecast expenses quarter",
    "legal": "contract clause licence liability signature counsel dispute terms",
    "lab": "sample assay freezer reagent protocol microscope batch calibration",
    "events": "venue catering speaker tickets agenda badge poster reception",
}
SMALL_TALK = "thanks today meeting question attached update tomorrow draft"


def write_mail(folder: Path, n_messages: int = 400) -> None:
    """Four teams of six, who write mostly to each other and mostly about their own work."""
    rng = np.random.default_rng(0)
    for number in range(n_messages):
        team, other = rng.choice(list(TEAMS), 2)
        sender, recipient = (f"{team}{i}@example.org" for i in rng.choice(6, 2, replace=False))
        copied = f"{other}{rng.integers(6)}@example.org"
        words = rng.choice(f"{TEAMS[team]} {TEAMS[team]} {TEAMS[other]} {SMALL_TALK}".split(), 20)
        headers = f"From: {sender}\nTo: {recipient}\nCc: {copied}\nSubject: {words[0]}"
        (folder / f"{number:03}.eml").write_text(f"{headers}\n\n{' '.join(words)}\n", encoding="utf-8")


def group_people(mail: cotopic.Corpus) -> cotopic.MDC:
    """People come first in the graph, so they are what is clustered, by their words and their messages."""
    people = mail.views["people"]
    graph = InteractionGraph(
        {("people", "words"): people.counts.T @ mail.counts, ("people", "messages"): people.counts.T},
        elements={"people": people.vocabulary, "words": mail.vocabulary, "messages": mail.ids},
    )
    return cotopic.MDC("auto", random_state=0).fit(graph)


def main(folder: str | None = None) -> cotopic.MDC:
    with tempfile.TemporaryDirectory() as made_up:
        if folder is None:
            write_mail(Path(made_up))
        model = group_people(cotopic.read_corpus(folder or made_up))
    for number, group in enumerate(model.describe(6)):
        print(f"Group {number}: {', '.join(group['people'])}\n  writes about {', '.join(group['words'])}")
    return model


if __name__ == "__main__":
    main(*sys.argv[1:2])
