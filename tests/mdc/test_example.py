from examples import mailbox_people


def test_the_made_up_mailbox_falls_into_its_teams():
    groups = mailbox_people.main().describe(6)
    assert len(groups) == len(mailbox_people.TEAMS)
    for group in groups:
        [team] = {address.split("@")[0][:-1] for address in group["people"]}
        assert set(group["words"]) <= set(mailbox_people.TEAMS[team].split())
