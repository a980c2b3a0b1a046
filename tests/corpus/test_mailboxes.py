import mailbox
import warnings
from email.message import EmailMessage

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from cotopic.corpus import mbox_entries, read_corpus
from cotopic.corpus.readers import _files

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


@pytest.mark.parametrize(
    "prose",
    [
        "From here on, tea",
        "From Wikipedia:\nhttps://example.com",
        "From 10:30 we meet at\nhttps://example.com",
        "From ann@example.org\nNote: tea",
        "From Mon 5 Jan 2026 10:30\nTo: Tue 6 Jan 2026 11:00",
        "From Ann\nDate: Monday\nSubject: tea",
        "From the archive, for you\nFrom: ann@example.org\nSubject: tea",
        f"{ENVELOPE}is what an envelope looks like",
        "From 9fceb02d Mon Sep 17 00:00:00 2001\nFrom: ann@example.org\nSubject: [PATCH] tea",
    ],
)
def test_prose_that_starts_with_from_does_not_cut_a_message(read_file, prose):
    saved = mbox(f"Hello\n\n{prose}", ">From me\n>>From you")
    assert bodies(read_file("a.mbox", saved)) == [f"Hello\n\n{prose}", "From me\n>From you"]


@pytest.mark.parametrize(
    "envelope",
    [
        "From \n",
        "From -\n",
        "From MAILER-DAEMON\n",
        "From 171@xxx Mon Jan 01 10:00:00 +0000 2024\n",
        "From ann at example.org  Mon Jan  1 10:00:00 2024\n",
        'From "Ann Roe"@example.org Mon Jan  1 10:00 CET 2024\n',
        "From ann@example.org Mon, 01 Jan 2024 10:00:00 +0000\n",
        "From - Mo Mär 04 10:00:00 2024\n",
        "From ???@??? Mon Jan 01 10:00:00 2024\n\n",
        f"{ENVELOPE}>From relay Mon Jan  1 00:00:00 2024\n",
        f"{ENVELOPE}a stray line\n",
        f"\ufeff{ENVELOPE}",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_real_envelope_cuts_even_with_no_empty_line_above(read_file, envelope, end):
    saved = mbox("tea")[:-1] + mbox("jam").replace(ENVELOPE, envelope)
    assert bodies(read_file("a.mbox", saved.replace("\n", end))) == ["tea", "jam"]


def test_a_length_that_fits_keeps_a_body_whole_and_a_stale_one_is_passed_over(read_file):
    inner = mbox("fig")[:-2]
    for length, n_messages in {len(inner) + 1: 2, 7: 3, 10**9: 3}.items():
        saved = mbox(inner).replace("\n\n", f"\nContent-Length: {length}\n\n", 1) + mbox("jam")
        assert len(read_file("a.mbox", saved)) == n_messages


@settings(
    derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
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
    write("Maildir/cur/16.M2.host!2,ST", bytes(message("Order", "deleted")))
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


def marked(header, body):
    return mbox(body).replace("\n", f"\n{header}\n", 1)


@pytest.fixture
def quietly():
    with warnings.catch_warnings(action="error"):
        yield


def test_thunderbirds_profile(tmp_path, write, quietly):
    gone = ["X-Mozilla-Status: 0009", "X-Mozilla-Status2: 00200000", "X-Status: AD", "X-IMAP: 1 2"]
    live = marked("X-Mozilla-Status: 0001\nX-Mozilla-Status2: 10000000", "tea")
    write("Inbox", "".join(marked(header, "gone") for header in gone) + live)
    write("Work.sbd/2024", mbox("jam"))
    write("example.com", mbox("fig"))
    for name in ("Work", "Trash", "Inbox.msf", "Work.sbd/2024.msf", "msgFilterRules.dat"):
        write(name, "// index" if "." in name else "")
    corpus = read_corpus(tmp_path)
    assert (bodies(corpus), list(corpus.labels)) == (
        ["tea", "jam", "fig"],
        ["Inbox", "Work/2024", "example.com"],
    )
    assert corpus.ids[0] == "Inbox#5"
    assert [entry.split()[-1] for entry in mbox_entries(tmp_path, False, corpus.ids)] == bodies(corpus)


def test_numbered_messages_with_envelopes_are_no_mailboxes(tmp_path, write):
    for name in ("ham/1", "ham/2", "spam/0001.7c53", "spam/0002.txt"):
        write(name, mbox("tea"))
    write("Taxes", mbox("jam"))
    assert list(read_corpus(tmp_path).labels) == ["Taxes", "ham", "ham", "spam", "spam"]


def test_apple_mails_export_and_its_own_store(tmp_path, write, quietly):
    write("Work.mbox/mbox", mbox("tea"))
    write("Work.mbox/table_of_contents", b"\0\x0d\xbb\xa0")
    write("Work/Plans.mbox/mbox", mbox("jam"))
    write("Empty.mbox/mbox", "")
    raw = bytes(message("Order", "fig"))
    write("Bills.mbox/5F1C/Data/Messages/7.emlx", b"%d   \n%b<plist>flags</plist>" % (len(raw), raw))
    write("Bills.mbox/5F1C/Data/Attachments/7/2/bill.txt", "attached")
    corpus = read_corpus(tmp_path)
    assert (bodies(corpus), list(corpus.labels)) == (["fig", "jam", "tea"], ["Bills", "Work/Plans", "Work"])
    assert bodies(read_corpus(tmp_path / "Work.mbox")) == ["tea"]


def test_gmails_labels_are_the_folders_until_the_mail_is_filed_anew(tmp_path, write):
    labels = {
        "Inbox,Important,Work,Category Updates": "Work",
        "Opened,Sent,Inbox": "Inbox",
        'Work,\n "Tea, jam"': "Tea, jam",
        "=?UTF-8?Q?Archived,B=C3=BCro/2024?=": "Büro/2024",
        "Work,Trash": "Trash",
        "Unread": None,
    }
    file = write("Mail/All.mbox", "".join(marked(f"X-Gmail-Labels: {listed}", "tea") for listed in labels))
    assert list(read_corpus(file).labels) == list(read_corpus(tmp_path).labels) == list(labels.values())
    write("Filed/x.mbox", "".join(mbox_entries(file, True, read_corpus(file).ids)))
    assert set(read_corpus(tmp_path / "Filed").labels) == {"x"}


def test_the_archive_of_a_mailing_list(tmp_path, write, quietly):
    note = "-------------- next part --------------\nAn HTML attachment was scrubbed...\nURL: <http://a.b/c>"
    saved = mbox(f"thé\n{note}").replace("@", " at ").replace(".com\nSubject", ".com (Shop)\nSubject")
    write("2024-April.txt", saved * 2)
    write("2024-May.txt.gz", saved)
    corpus = read_corpus(tmp_path, encoding="utf-8")
    assert (bodies(corpus), list(corpus.labels)) == (["thé"] * 3, ["2024-April", "2024-April", "2024-May"])
    assert list(corpus.views["people"].vocabulary) == ["shop@example.com"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (marked("Content-Type: multipart/mixed", "--b\nContent-Type: text/plain"), "boundary is missing"),
        (mbox("a" * 2**20), "over the limit of 1 MB"),
    ],
    ids=["broken", "oversized"],
)
def test_an_unreadable_message_is_named_or_keeps_an_empty_row(read_file, monkeypatch, saved, cause):
    monkeypatch.setattr(_files, "MAX_DOCUMENT_SIZE", 2**20)
    saved = mbox("tea") + saved + mbox("jam")
    with pytest.raises(ValueError, match=rf"a\.mbox.*message 2, at line 7.*{cause}.*skip_unreadable=\.$"):
        read_file("a.mbox", saved)
    with pytest.warns(UserWarning, match="1 unreadable.*message 2"):
        assert bodies(read_file("a.mbox", saved, skip_unreadable=True)) == ["tea", "", "jam"]


def test_a_damaged_mailbox_can_be_got_past_too(tmp_path, write):
    write("a.mbox", "just words\n" + mbox("tea"))
    write("b.mbox.GZ", b"\x1f\x8b cut short")
    with pytest.raises(ValueError, match="line 1 is not the 'From ' line"):
        read_corpus(tmp_path)
    with pytest.warns(UserWarning, match="2 unreadable"):
        assert bodies(read_corpus(tmp_path, skip_unreadable=True)) == ["", "tea", ""]
