"""Every option, once. The functions' keywords and the commands' flags are both made from `Options`.

This file imports nothing heavy, so that --help answers at once.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from cotopic.workflows import _values as values
from cotopic.workflows._interface import bare
from cotopic.workflows._values import Check, anything, listed, name, names, path, text_or

MOST_GROUPS = 2000  # topics, clusters or classes
NOUNS = {"topics": "topic", "cluster": "cluster"}  # of the commands whose groups can be edited

_FOUR = ("topics", "cluster", "predict", "label")
_FORMATS = "csv, xlsx, jsonl, parquet, mallet, lines, mbox, eml, ldac, uci, mtx, npz or corpus"


@dataclass(frozen=True)
class Flag:
    """What is known of an option beside its name.

    Attributes:
        form: How it is typed: with "one" value, with none as a "switch", with an "optional" one, repeated for
            "many", or repeated with "pairs" such as a=b. None if only Python takes it.
        in_python: What else Python may give it.
        role: "fit" if it only shapes a new fit, and "round" if it only shapes a round of questions.
    """

    check: Check
    metavar: str
    help: str
    commands: tuple[str, ...] = _FOUR
    form: Literal["one", "switch", "optional", "many", "pairs"] | None = "one"
    default: Any = None
    in_python: str = ""
    role: Literal["fit", "round"] | None = None
    section: str | None = None


def _flag(check: Check, metavar: str, help: str, **more: Any) -> Any:
    flag = Flag(check, metavar, help, **more)
    return field(default=flag.default, metadata={"flag": flag})


def _switch(help: str, **more: Any) -> Any:
    return _flag(values.switch, "", help, form="switch", default=False, **more)


_ROUND: dict[str, Any] = {"commands": ("label",), "role": "round"}
_OUTPUT: dict[str, Any] = {"commands": (*_FOUR, "demo")}
_COLUMNS: dict[str, Any] = {"section": "columns, in any letter case"}
_READING: dict[str, Any] = {"section": "reading"}
_EFFECTS: dict[str, Any] = {"section": "differences, with 95% intervals, in effects.csv and the report"}
_WORDS: dict[str, Any] = {"section": "words", "role": "fit"}


@dataclass(eq=False)
class Options:
    """What one of the commands, or its function, was asked for. Each value is checked by its `Flag`."""

    command: str
    _: KW_ONLY
    k: Any = _flag(
        values.or_auto(values.one_or_two(values.whole(1, MOST_GROUPS))),
        "N",
        "the number of topics or clusters, or auto; cluster also takes two levels, as in 10,150; "
        "predict takes it from the data by default",
        commands=("topics", "cluster", "predict"),
        role="fit",
    )
    keywords: Any = _flag(
        text_or(path, listed),
        "FILE",
        "a file that steers the first topics, each by a line such as 'Money: tax*, debt, gift card'",
        commands=("topics",),
        in_python="a mapping from names to lists of keywords",
        role="fit",
    )
    max_sweeps: int | None = _flag(
        values.whole(32, 2**31),
        "N",
        "let the sampler run this long, if it warns that it has not converged (default: a minute's work)",
        commands=("topics",),
        role="fit",
    )
    budget: Any = _flag(
        values.whole(0, MOST_GROUPS),
        "N",
        "the number of questions in a round; 0 labels the documents and asks no more",
        **_ROUND,
    )
    audit: int = _flag(
        values.whole(0, MOST_GROUPS),
        "N",
        "add so many random questions, whose answers measure how good the labels are",
        default=0,
        **_ROUND,
    )
    accept: list[Any] | None = _flag(
        values.answers,
        "ANSWER",
        "let this answer become a class, though it looks like a slip or like no answer",
        form="many",
        **_ROUND,
    )
    classes: Any = _flag(
        text_or(path, lambda value: value if hasattr(value, "columns") else listed(value)),
        "FILE",
        "a codebook, which labels every document before any answer: a table with the column name, and "
        "optionally description and example; or one name a line",
        in_python="a list of names, a mapping from names to descriptions, or such a frame",
        **_ROUND,
    )
    multilabel: bool = _switch(
        "a document may have several labels, written 'a; b', or 'none'", commands=("predict", "label")
    )
    task: Any = _flag(
        values.one_of("classification", "regression"),
        "TASK",
        "classification or regression: whether the labels are classes or quantities (default: judged)",
        commands=("predict", "label"),
    )
    hold_out: float = _flag(
        values.share(0, 0.5),
        "SHARE",
        "the share of the documents on which a separate fit is checked; 0 skips it",
        commands=("topics", "cluster", "predict"),
        default=0.2,
        role="fit",
    )
    embed: Any = _flag(
        values.optional(text_or(name, anything)),
        "MODEL",
        "use sentence vectors too: of all-MiniLM-L6-v2 (downloaded once), of the model with this name or "
        "folder, or from this .npy file",
        form="optional",
        in_python="True, an array, or an object with encode(texts)",
    )
    model: Any = _flag(
        text_or(path, anything),
        "FILE",
        "apply this saved model, and fit nothing",
        in_python="a result or a fitted estimator",
    )
    seed: int = _flag(values.whole(0, 2**32 - 1), "N", "equal seeds give equal results", default=0, **_OUTPUT)
    out: Path | None = _flag(
        path, "DIR", "the folder for the results; a run goes on from an earlier one there", **_OUTPUT
    )
    force: bool = _switch("replace earlier results in that folder", **_OUTPUT)
    folders: bool = _switch(
        "file the mail too: the results get an mbox for each label or cluster, in the subfolder 'folders'",
        commands=("cluster", "predict", "label"),
    )

    text: list[str] | None = _flag(
        names, "COLUMN", "the documents; several are joined (default: text)", form="many", **_COLUMNS
    )
    id: str | None = _flag(name, "COLUMN", "the documents' names (default: id, if it is there)", **_COLUMNS)
    label: Any = _flag(
        text_or(name, anything),
        "COLUMN",
        "the documents' labels; for a file without columns, a file of one label a line",
        in_python="the labels themselves",
        **_COLUMNS,
    )
    view: list[str] | None = _flag(
        names, "COLUMN", "authors, tags or the like to cluster by", form="many", **_COLUMNS
    )
    type: dict[str, str] | None = _flag(
        values.types,
        "COLUMN=TYPE",
        "what a column is, where its cells leave it open: category, number, date, several, decimal-point, "
        "decimal-comma, day-first, month-first, year-first, excel-date, or a date's pattern such as "
        "%d%m%Y; verbatim keeps the HTML in the texts",
        form="pairs",
        **_COLUMNS,
    )
    columns: Any = _flag(
        anything,
        "",
        "a frame or a mapping with a row for each document: the columns for texts, a Corpus or a matrix",
        form=None,
    )

    format: Any = _flag(
        lambda value: name(value).lower(), "FORMAT", f"{_FORMATS} (default: from the name)", **_READING
    )
    encoding: str | None = _flag(
        name, "NAME", "such as utf-16 (default: utf-8; in mail that names none, that or cp1252)", **_READING
    )
    sheet: str | None = _flag(
        name, "NAME", "the sheet of a workbook, if several have the columns", **_READING
    )
    decimal: str | None = _flag(
        values.one_of(".", ","), "MARK", "the decimal mark, where it is left open", **_READING
    )
    vocabulary: Any = _flag(
        text_or(path, listed),
        "FILE",
        "a file with the words of a matrix of counts, one a line",
        in_python="a list",
        **_READING,
    )
    skip_unreadable: bool = _switch("give a broken message or file an empty row", **_READING)

    by: list[str] | None = _flag(
        names, "COLUMN", "categories or numbers to compare the results by", form="many", **_EFFECTS
    )
    time: str | None = _flag(name, "COLUMN", "dates or years to follow the results over", **_EFFECTS)
    group: Any = _flag(
        lambda value: False if value is False or name(value) == "none" else name(value),
        "COLUMN",
        "rows that belong together, such as a speech's paragraphs, or none (default: as the data show)",
        **_EFFECTS,
    )

    language: str | None = _flag(
        name, "CODE", "such as de, or de,fr: for stop words and letter case (default: detected)", **_WORDS
    )
    stop_words: Any = _flag(
        text_or(name, listed),
        "LIST",
        "auto (the default: the language's function words), english (scikit-learn's), none, or a file",
        in_python="a list",
        **_WORDS,
    )
    extra_stop_words: Any = _flag(
        text_or(name, listed),
        "LIST",
        "drop these as well: a file of words, or words between commas",
        in_python="a list",
        **_WORDS,
    )
    phrases: Any = _flag(
        values.optional(text_or(path, listed)),
        "FILE",
        "count phrases such as 'credit card' as one word: find them, or read one a line from this file",
        form="optional",
        in_python="True or a list",
        **_WORDS,
    )
    leave_out: Any = _flag(
        values.one_of("nothing", "boilerplate", "quotes"),
        "WHAT",
        "of mail: nothing, boilerplate (the default: signatures, disclaimers), or quotes as well",
        **_WORDS,
    )
    token_pattern: str | None = _flag(
        name, "REGEX", "what a word is (default: a word of any script)", **_WORDS
    )
    min_count: int | None = _flag(
        values.whole(0, 2**31),
        "N",
        "drop words that occur less often (default: 4, or fewer in a small collection)",
        **_WORDS,
    )
    max_share: float | None = _flag(
        values.share(0, 1), "SHARE", "drop words in a larger share of the documents", **_WORDS
    )
    max_words: int | None = _flag(values.whole(1, 2**31), "N", "keep only the most frequent words", **_WORDS)

    def __post_init__(self) -> None:
        for key, flag in flags_of(self.command).items():
            value = vars(self)[key]
            try:
                vars(self)[key] = flag.default if value is None else flag.check(value)
            except ValueError as expected:
                raise ValueError(f"For {bare(key)}, {_brief(value)} is not {expected}.") from None
        self._check_together()
        if "task" in flags_of(self.command) and self.type and isinstance(self.label, str):
            self.task = self._stated_task(self.type)

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        pairs = ((key, vars(self)[key], flag.default) for key, flag in flags_of(self.command).items())
        return {key: value for key, value, default in pairs if value is not None and _differs(value, default)}

    @property
    def asks(self) -> bool:
        """Whether this is a round of questions."""
        return self.command == "label" and self.model is None

    @property
    def compared(self) -> list[str]:
        """The columns that the effects need."""
        return list(dict.fromkeys(filter(None, [*(self.by or ()), self.time, self.group])))

    def _check_together(self) -> None:
        needed = {"topics": "k", "cluster": "k", "label": "budget"}.get(self.command)
        if self.group and not (self.by or self.time):
            raise ValueError(
                f"{bare('group')} needs {bare('by')} or {bare('time')}: it widens their intervals."
            )
        for key in self.given.keys() & {"classes", "multilabel"} if self.task == "regression" else ():
            raise ValueError(f"{bare(key)} is for classes, but {bare('task')} is regression.")
        if self.command != "cluster" and isinstance(self.k, tuple):
            raise ValueError(f"{bare('k')} must be one number. Only cluster finds two levels.")
        if self.command == "predict" and self.k == "auto":
            raise ValueError(f"Leave out {bare('k')}, and predict takes it from the data.")
        if self.model is None:
            if needed and needed not in self.given:
                raise ValueError(f"{bare(needed)} is required, unless {bare('model')} names a saved model.")
        elif unused := [key for key in self.given if flags_of(self.command)[key].role]:
            raise ValueError(
                f"{bare(unused[0])} does not go with {bare('model')}: a saved model is applied as it is."
            )

    def _stated_task(self, types: Mapping[str, str]) -> str | None:
        """Return `task`, or the one that the type of the labels' column implies."""
        from cotopic.corpus import name_key

        for column, stated in types.items():
            if name_key(column) == name_key(self.label):
                task = "regression" if stated.startswith(("number", "decimal")) else "classification"
                if self.task not in (None, task):
                    raise ValueError(
                        f"{bare('task')} is {self.task}, but {bare('type')} says that {column!r} is {stated}."
                    )
                return task
        return self.task


def flags_of(command: str) -> dict[str, Flag]:
    """Return the options that a command takes, by their keywords."""
    flags = {each.name: each.metadata["flag"] for each in fields(Options) if each.metadata}
    return {key: flag for key, flag in flags.items() if command in flag.commands}


def _differs(value: Any, default: Any) -> bool:
    return default is None or value != default


def _brief(value: Any) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 and "\n" not in shown else f"this {type(value).__name__}"
