import pytest

from cotopic.corpus import Corpus, Tokeniser, read_corpus

DISCLAIMER = "This mail is confidential and privileged.\nIf you are not the intended recipient, delete it."
REPLIES = [
    "kiln\n\nOn Mon, 1 Jan 2024, Bo Roe\n<bo@example.org> wrote:\n> glaze\n> > clay",
    "Am 01.01.2024 um 10:00 schrieb Bo Roe:\n> glaze clay\n\nkiln\n-- \nAnn Poe\nPotteries",
    "kiln\n\nSent from my iPhone\n\n-----Original Message-----\nFrom: Bo\nSent: Monday\nSubject: glaze clay",
    f"kiln\n\n{DISCLAIMER}\n\n*Von:* Bo Roe\r\n*Gesendet:* Montag\r\n\r\nglaze clay",
    "kiln\n\n\tTo: Ann Poe/HOU\n\tcc: \n\tSubject: glaze\n\nclay",
]


@pytest.mark.parametrize("reply", REPLIES)
def test_each_choice_leaves_what_it_says(reply):
    nothing, boilerplate, quotes = (
        set(Tokeniser(leave_out=what)(reply)) for what in ("nothing", "boilerplate", "quotes")
    )
    assert nothing > boilerplate == {"kiln", "glaze", "clay"} and quotes == {"kiln"}


def test_a_forwarded_message_and_talk_of_secrets_stay():
    text = "confidential\n\n---------- Forwarded message ---------\nFrom: Bo\nDate: Monday\n\nglaze"
    assert list(Tokeniser(leave_out="quotes")(text)) == ["confidential", "glaze"]


def test_only_mail_loses_its_boilerplate_unasked_and_new_text_is_read_alike(tmp_path):
    body = f"kiln\n\n{DISCLAIMER}"
    (file := tmp_path / "a.eml").write_text(f"From: a@example.org\nSubject: glaze\n\n{body}")
    mail = read_corpus(file, min_count=1, tokeniser=Tokeniser(language="en"))
    assert list(mail.vocabulary) == ["glaze", "kiln"] and DISCLAIMER in mail.texts[0]
    assert list(mail.tokeniser(body)) == ["kiln"]
    assert "privileged" in Corpus.from_texts([body], min_count=1).vocabulary
    assert "privileged" in read_corpus(file, min_count=1, tokeniser=Tokeniser(leave_out="nothing")).vocabulary


def test_an_unknown_choice_is_refused():
    with pytest.raises(ValueError, match="leave_out must be one of"):
        Tokeniser(leave_out=True)
