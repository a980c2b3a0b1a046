"""Write tickets.csv and survey.csv, the two tables that the manual's examples read, into the current folder.

Both come from public data sets, which are downloaded once. docs/data.md credits them.
"""

import pandas as pd

from cotopic import datasets

INTENTS = ["card_arrival", "exchange_rate", "passcode_forgotten", "terminate_account"]


def tickets() -> pd.DataFrame:
    """Return 400 messages to a bank, with the true `intent` of each. `known` repeats it for a quarter."""
    bank = datasets.load_texts("banking77")
    assert bank.texts is not None
    table = pd.DataFrame({"text": [text.strip() for text in bank.texts], "intent": bank.labels})
    table = table[table.intent.isin(INTENTS)].groupby("intent").head(100)
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    return table.assign(known=table.intent[::4])


def survey() -> pd.DataFrame:
    """Return 341 answers about immigration, with the `question` asked and how `republican` each writer is."""
    answers, columns = datasets.load_gadarian()
    assert answers.texts is not None
    question = pd.Series(columns["treatment"]).map({0: "think", 1: "worry"})
    return pd.DataFrame({"text": list(answers.texts), "question": question, "republican": columns["pid_rep"]})


def main() -> None:
    tickets().to_csv("tickets.csv", index=False)
    survey().to_csv("survey.csv", index=False)


if __name__ == "__main__":
    main()
