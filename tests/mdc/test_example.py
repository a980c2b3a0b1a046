import numpy as np
import pytest

import cotopic
from examples import mailbox_people, own_objective
from tests.mdc.planted import same_partition


def test_the_made_up_mailbox_falls_into_its_teams():
    groups = mailbox_people.main().describe(6)
    assert len(groups) == len(mailbox_people.TEAMS)
    for group in groups:
        [team] = {address.split("@")[0][:-1] for address in group["people"]}
        assert set(group["words"]) <= set(mailbox_people.TEAMS[team].split())


def test_an_own_objective_and_move_find_the_themes(tmp_path):
    model = own_objective.main()
    assert same_partition(model.labels_, np.arange(60) // 20)
    cotopic.save(model.set_params(schedule=None), tmp_path / "model")
    with pytest.raises(ValueError, match="Tsallis"):
        cotopic.load(tmp_path / "model")
