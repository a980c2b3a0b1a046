"""Data sets that are published as archives of raw text.

The archives are read in place: Enron's file names end in a dot, which Windows cannot unpack.
"""

import re
import tarfile
import zlib
from pathlib import Path

import numpy as np

from cotopic.corpus import Corpus, Tokeniser, View
from cotopic.corpus.readers._mail import Document, DocumentSpool, parse_mail
from cotopic.datasets._files import WORDS, locate

# The numbers of messages and of folders in each.
_MAILBOXES = {"beck-s": (1971, 101), "kitchen-l": (4015, 47), "lokay-m": (2489, 11), "sanders-r": (1188, 30)}

_POST_HEADERS = re.compile(rb"(?im)^(?:from|to|cc|subject):.*\n(?:[ \t].*\n)*")


def load_20newsgroups() -> Corpus:
    """Return 19,994 Usenet posts, labelled with their 20 groups, with the views "people" and "subject".

    The words are those of the subject and the body: the other headers give the group away. Three of the
    19,997 posts have no word left and are dropped. The rows are sorted by group. Collected by Ken Lang.
    """
    archive = locate("20news-19997.tar.gz")
    files = _read(archive, r"(?:.*/)?([^/]+/\d+)")
    groups = _folders(files)
    _expect(archive, (len(files), len(set(groups))), (19997, 20), "posts and groups")
    corpus = DocumentSpool(map(_post, files.values())).finish(ids=list(files), labels=groups, tokeniser=WORDS)
    return corpus[corpus.counts.sum(axis=1) > 0]


def load_enron(user: str) -> Corpus:
    """Return one Enron mailbox, labelled with its owner's folders.

    `user` is "beck-s", "kitchen-l", "lokay-m" or "sanders-r". The rows are sorted by folder. Prepared by
    Bekkerman, McCallum and Huang (2004). These are real people's messages: do not republish them.
    """
    if user not in _MAILBOXES:
        raise ValueError(f"user must be one of {', '.join(_MAILBOXES)}; got {user!r}.")
    archive = locate("enron_flat.tar.gz")
    files = _read(archive, rf"(?:.*/)?{user}/([^/]+/\d+\.?)")
    folders = _folders(files)
    _expect(archive, (len(files), len(set(folders))), _MAILBOXES[user], f"messages and folders of {user}")
    messages = DocumentSpool(map(parse_mail, files.values()))
    return messages.finish(ids=list(files), labels=folders, tokeniser=WORDS)


def load_film_reviews() -> Corpus:
    """Return 5,006 film reviews by four critics, labelled with their ratings from 0 to 1.

    A word is kept if it is in at least 5 reviews and in at most a quarter of them. The rows are sorted by
    critic, and the ids are "critic/number". From Pang and Lee (2005).
    """
    archive = locate("scale_data.tar.gz")
    files = _read(archive, r"(?:.*/)?((?:subj|rating|id)\.[^/]+)")
    critics = [name.removeprefix("subj.") for name in files if name.startswith("subj.")]
    texts = [line.decode("latin-1") for critic in critics for line in files[f"subj.{critic}"].splitlines()]
    _expect(archive, (len(texts), len(critics)), (5006, 4), "reviews and critics")
    ratings = [float(rating) for critic in critics for rating in files[f"rating.{critic}"].split()]
    ids = [f"{critic}/{int(number)}" for critic in critics for number in files[f"id.{critic}"].split()]

    tokeniser = Tokeniser(r"\b\w\w+\b", stop_words=())
    words = View.from_texts(texts, tokeniser=tokeniser)
    n_reviews = np.bincount(words.counts.indices)
    kept = (n_reviews >= 5) & (n_reviews <= len(texts) / 4)
    counts, vocabulary = words.counts[:, kept], words.vocabulary[kept]
    return Corpus(counts, vocabulary, ids=ids, labels=ratings, texts=texts, tokeniser=tokeniser)


def _post(raw: bytes) -> Document:
    """Return a post with its body read as Latin-1. The posts predate MIME, so any declared type is wrong."""
    headers, _, body = raw.partition(b"\n\n")
    wanted = b"".join(_POST_HEADERS.findall(headers + b"\n"))
    return parse_mail(wanted)._replace(body=body.decode("latin-1"))


def _read(archive: Path, pattern: str) -> dict[str, bytes]:
    """Return the sorted files whose paths match `pattern`, keyed by the part that it captures."""
    files, wanted = {}, re.compile(pattern)
    try:
        with tarfile.open(archive, "r:gz") as tar:
            for member in tar:
                if (match := wanted.fullmatch(member.name)) and (file := tar.extractfile(member)):
                    files[match[1]] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise ValueError(f"{archive} is damaged ({error}). Delete it to have it downloaded again.") from None
    return {name: files[name] for name in sorted(files, key=lambda name: name.split("/"))}


def _folders(files: dict[str, bytes]) -> list[str]:
    return [name.partition("/")[0] for name in files]


def _expect(archive: Path, found: tuple[int, int], expected: tuple[int, int], things: str) -> None:
    if found != expected:
        raise ValueError(f"{archive} is not the published set: its {things} number {found}, not {expected}.")
