import mailbox
from email.message import EmailMessage

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from cotopic.corpus import read_corpus

ENVELOPE = "From shop@example.com Mon Jan  1 00:00:00 2024\n"


def message(subject, body):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "shop@example.com", "orders@example.org", subject
    mail.set_content(body)
    return mail


def mbox(*bodies):
    return "".join(f"{ENVELOPE}From: shop@example.com\nSubject: Order\n\n{body}\n\n" for body in bodies)


def bodies(corpus):
    return [text.partition("\n\n")[2].strip() for text in corpus.texts]


SAVED = {
    "a.mbox": mbox("tea", "jam"),
    "a.mbox.gz": mbox("tea", "jam"),
    "Inbox": mbox("tea", "jam").replace("\n", "\r\n"),
    "export.txt": "\ufeff\n" + mbox("tea", "jam").replace(ENVELOPE, "From - \n"),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_mbox_as_it_is_really_saved(read_file, name):
    corpus = read_file(name, SAVED[name])
    assert (list(corpus.ids), bodies(corpus), corpus.labels) == (["1", "2"], ["tea", "jam"], None)
    assert list(corpus.views["people"].vocabulary) == ["shop@example.com"]


def test_a_line_that_starts_with_from_does_not_cut_a_message(read_file):
    unescaped = "From here on, tea\n\nFrom the shop's page\nhttps://example.com"
    assert bodies(read_file("a.mbox", mbox(unescaped, ">From me\n>>From you"))) == [
        unescaped,
        "From me\n>From you",
    ]


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.lists(st.sampled_from([ENVELOPE, "To: me\n", "café\n", "\n"])).map("".join), min_size=1, max_size=4
    )
)
def test_whatever_the_mailbox_module_writes_is_read_back(write, texts):
    path = write("a.mbox", "")
    box = mailbox.mbox(path)
    for text in texts:
        box.add(message("Crème", text))
    box.close()
    assert bodies(read_corpus(path)) == [text.strip() for text in texts]


def test_a_maildir_with_its_folders(tmp_path, write):
    box = mailbox.Maildir(tmp_path / "Maildir")
    box.add(message("Order", "tea"))
    box.add_folder("Bills").add(message("Bill", "jam"))
    write("Maildir/tmp/1.half", "From: sh")
    write("Maildir/dovecot.index", b"\0\xff")
    write("Maildir/cur/17.M2.host!2,S", bytes(message("Order", "fig")))
    corpus = read_corpus(tmp_path / "Maildir")
    assert (bodies(corpus), list(corpus.labels)) == (["jam", "fig", "tea"], ["Bills", None, None])


def test_a_maildir_that_lost_its_empty_folders_and_a_folder_that_is_none(tmp_path, write):
    write("Work/new/17.M2.host", bytes(message("Order", "tea")))
    write("texts/new/a.txt", "Title\n\njam")
    corpus = read_corpus(tmp_path)
    assert (bodies(corpus), list(corpus.labels)) == (["tea", "jam"], ["Work", "texts/new"])


def test_mailboxes_in_a_folder_are_labelled_with_their_names(tmp_path, write):
    write("Bills.mbox/mbox", mbox("tea", "jam"))
    write("Sent", mbox("fig", "plum"))
    write("Work.mbox", mbox("pear"))
    corpus = read_corpus(tmp_path)
    assert list(corpus.labels) == ["Bills", "Bills", "Sent", "Sent", "Work"]
    assert list(corpus.ids[-2:]) == ["Sent#2", "Work.mbox#1"]


def test_one_message(read_file):
    assert list(read_file("a.eml.gz", bytes(message("Crème", "brûlée"))).vocabulary) == ["brûlée", "crème"]


def test_an_unreadable_message_is_named_or_keeps_an_empty_row(read_file):
    saved = mbox("tea") + mbox("jam").replace("\n\n", "\nContent-Type: text/plain; charset=klingon\n\n", 1)
    with pytest.raises(ValueError, match=r"a\.mbox.*message 2, at line 7.*klingon.*skip_unreadable="):
        read_file("a.mbox", saved)
    with pytest.warns(UserWarning, match="1 unreadable.*message 2"):
        assert bodies(read_file("a.mbox", saved, skip_unreadable=True)) == ["tea", ""]
    with pytest.raises(ValueError, match="line 1 is not the 'From ' line"):
        read_file("a.mbox", "just words\n" + saved)
