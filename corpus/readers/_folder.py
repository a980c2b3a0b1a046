"""Folders of text files and mail, as people keep them and as mail programs export them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, filterfalse, islice
from pathlib import Path

from cotopic.corpus.readers import _files
from cotopic.corpus.readers._files import check_size, contents, option, suffix
from cotopic.corpus.readers._mail import Document, DocumentSpool, mail_fields, parse_mail
from cotopic.corpus.readers._mbox import (
    REFILED,
    filed_mailboxes,
    live_messages,
    starts_as_mail,
    starts_as_mbox,
    unwrapped,
)
from cotopic.runtime import Manifest, warn

_TEXTS, _MESSAGES, _MAILBOXES = ("", ".md", ".rst", ".text", ".txt"), (".eml", ".emlx"), (".mbox", ".mbx")
_READABLE = f"{', '.join(_MESSAGES + _MAILBOXES + _TEXTS[1:])} and files without an extension are read"
_DELIVERED = ("cur", "new")
# What Thunderbird and Apple Mail keep beside their mailboxes.
_INDEX = re.compile(r".*\.(msf|plist)|table_of_contents|(msgFilterRules|popstate)\.dat|filterlog\.html")
_GMAIL_PLACES = ("Inbox", "Sent", "Drafts", "Chat", "Archived")
_GMAIL_STATES = re.compile(r"Important|Opened|Unread|Starred|Muted|Snoozed|Category .*|IMAP_.*")
_GARBLED = re.compile(r"\ufffd|Ã[¡-¿]|â€|([¡-ÿ])(?!\1)[¡-ÿ]{5}")  # UTF-8 or another script, read as Latin


class Collection:
    """Documents with their ids and the folders that they were filed in, gathered file by file."""

    def __init__(
        self,
        encoding: str | None,
        skip_unreadable: bool,
        on_added: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._on_added = on_added
        self.encoding, self.skip_unreadable = encoding, skip_unreadable
        self.documents, self.ids = DocumentSpool(), list[str]()
        self._filed: list[tuple[str | None, tuple[str, ...]]] = []  # a folder, and Gmail's labels
        self._faults: dict[str, list[str]] = defaultdict(list)  # where each kind was met

    def add_folder(self, root: Path) -> None:
        """Add every document below `root`, in sorted order. A command's results are skipped."""
        has_mailboxes = cache(lambda folder: any(map(_is_surely_mailbox, _visible_files(folder))))
        for file, folder, is_mail in _walk(root):
            name, kind = file.relative_to(root).as_posix(), suffix(file)
            with self._guarded(file, name, folder):
                if file.is_file():
                    _files.check_file(file)
                is_mbox = file.is_file() and starts_as_mbox(file)
                if not file.is_file() or not (is_mail or is_mbox or kind in _TEXTS + _MESSAGES + _MAILBOXES):
                    self._faults[f"file(s) were passed over: only {_READABLE}"].append(repr(str(file)))
                elif is_mail or kind in _MESSAGES:
                    self.add_message(file, name, folder)
                elif kind in _MAILBOXES or (is_mbox and has_mailboxes(file.parent)):
                    # Apple Mail exports the folder Work as Work.mbox/mbox.
                    own = re.sub(r"(?i)(^mbox|\.mbox|\.mbx|\.txt)?(\.gz)?$", "", file.name, count=1)
                    self.add_mbox(file, f"{name}#", "/".join(filter(None, (folder, own))) or None)
                elif is_mbox or (kind == "" and starts_as_mail(file)):
                    self.add_message(file, name, folder)
                elif (size := len(contents(file))) or kind:  # Otherwise it is an empty mailbox.
                    check_size(size, "it")
                    self._add(Document("".join(_files.lines(file, self.encoding))), name, folder)
        if not self.ids:
            raise ValueError(f"it holds no documents; in a folder, {_READABLE}")

    def add_message(self, file: Path, name: str, folder: str | None = None) -> None:
        with self._guarded(file, name, folder):
            check_size(len(raw := contents(file)), "it")
            if not mail_fields(raw):
                raise ValueError("it does not start with mail headers in ASCII, such as From: or Subject:")
            self._add(self._parsed(bytes(raw), repr(str(file))), name, folder)

    def add_mbox(self, file: Path, prefix: str = "", folder: str | None = None) -> None:
        for number, line, entry in live_messages(file):
            name = f"{prefix}{number}"
            with self._guarded(file, name, folder, f"message {number}, at line {line}: "):
                check_size(len(entry), "it")
                message = self._parsed(unwrapped(entry), f"message {number} of {str(file)!r}")
                is_refiled = entry[: len(REFILED)] == REFILED
                self._add(message, name, folder, () if is_refiled else message.gmail_labels)

    def folders(self) -> list[str | None]:
        """Return each document's folder.

        Of several Gmail labels, Spam and Trash come first. Then comes the rarest of the user's own, which is
        the most specific, and last Gmail's own, such as Inbox.
        """
        uses = Counter(label for _, labels in self._filed for label in labels)

        def rank(label: str) -> tuple[bool, int, int]:
            place = _GMAIL_PLACES.index(label) if label in _GMAIL_PLACES else -1
            return label not in ("Spam", "Trash"), place, uses[label]

        best = partial(min, key=rank, default=None)
        return [best(filterfalse(_GMAIL_STATES.fullmatch, own)) if own else name for name, own in self._filed]

    def warn_of_faults(self) -> None:
        for fault, places in self._faults.items():
            warn(f"{len(places):,} {fault}. The first: {places[0].rstrip('.')}.")

    def _parsed(self, raw: bytes, place: str) -> Document:
        if _GARBLED.search((message := parse_mail(raw, self.encoding)).body):
            advice = f"for those that declare none, set {option('encoding')}"
            self._faults[f"message(s) look garbled by a wrong charset; {advice}"].append(place)
        return message

    def _add(self, document: Document, name: str, folder: str | None, labels: tuple[str, ...] = ()) -> None:
        self.documents.append(document)
        self.ids.append(name)
        self._filed.append((folder, labels))
        self._on_added(len(self.ids))

    @contextmanager
    def _guarded(self, file: Path, name: str, folder: str | None, place: str = "") -> Iterator[None]:
        """Handle an unreadable document: add an empty row for it, or raise an error that offers that."""
        advice = "" if self.skip_unreadable else f" To go on without it, set {option('skip_unreadable')}."
        try:
            with _files.reading(file, place, advice):
                yield
        except (_files.ReadError, PermissionError) as error:
            if not self.skip_unreadable:
                raise
            self._faults["unreadable document(s) keep their rows with no words"].append(str(error))
            self._add(Document(""), name, folder)


def _is_surely_mailbox(file: Path) -> bool:
    """Return whether a file shows that its folder holds mailboxes, and not single messages.

    A single message may start with a "From " line too, but such files are numbered and hold only one.
    """
    if file.suffix in (".gz", ".msf", *_MESSAGES) or not starts_as_mbox(file):
        return file.suffix in (".gz", ".msf")
    return not re.search(r"\d", file.name) or any(number > 1 for number, *_ in live_messages(file))


def _walk(
    folder: Path, path: tuple[str, ...] = (), above: tuple[Path, ...] = (), results: Set[Path] = frozenset()
) -> Iterator[tuple[Path, str | None, bool]]:
    """Yield each visible file, its folder's label, and whether it is in a Maildir.

    A Maildir's messages that have the flag T are in the trash, and are skipped.
    """
    if folder.resolve() in above:  # A link has led back up.
        return
    above, is_maildir, label = (*above, folder.resolve()), _is_maildir(folder), "/".join(path) or None
    is_apples = any(parent.suffix == ".mbox" for parent in above)  # Its own subfolders are not the user's.
    results = {*results, *_results_in(folder)}
    for entry in sorted({*folder.iterdir()} - results, key=lambda entry: entry.name):
        if not entry.is_dir():  # A Maildir's loose files are indexes.
            if not (is_maildir or entry.name.startswith(".") or _INDEX.fullmatch(entry.name)):
                yield entry, label, False
        elif is_maildir and entry.name in (*_DELIVERED, "tmp"):
            files = () if entry.name == "tmp" else _visible_files(entry)  # Those are still being written.
            yield from ((file, label, True) for file in files if not re.search("2,[A-S]*T", file.name))
        elif is_apples and entry.suffix != ".mbox":
            yield from () if entry.name == "Attachments" else _walk(entry, path, above, results)
        elif not entry.name.startswith(".") or _is_maildir(entry):  # Maildir++ keeps Sent in .Sent.
            yield from _walk(entry, (*path, re.sub(r"^\.|\.(mbox|sbd)$", "", entry.name)), above, results)


def _results_in(folder: Path) -> list[Path]:
    written, others = Manifest.read(folder) or ((), ())
    return [*(folder / name for name in (*written, *others)), *filed_mailboxes(folder)]


def _is_maildir(folder: Path) -> bool:
    """Return whether a folder is a Maildir. Archives lose empty folders, so "cur" or "new" may be alone."""
    if all((folder / name).is_dir() for name in (*_DELIVERED, "tmp")):
        return True
    delivered = filter(Path.is_dir, (folder / name for name in _DELIVERED))
    files = islice(chain.from_iterable(map(_visible_files, delivered)), 1)
    return any(suffix(file) not in _TEXTS + _MESSAGES + _MAILBOXES and starts_as_mail(file) for file in files)


def _visible_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))
