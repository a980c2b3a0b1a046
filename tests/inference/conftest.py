from contextlib import contextmanager

import pytest

from cotopic.inference._driver import Driver
from cotopic.runtime import _checkpoint


@pytest.fixture
def killed_in(monkeypatch):
    """`with killed_in(7):` a fit keeps a checkpoint after every stage, and dies in the eighth."""
    stage = Driver.stage

    @contextmanager
    def killing(number):
        def dying(driver, run, *more):
            if len(run.history) == number:
                raise KeyboardInterrupt
            return stage(driver, run, *more)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(_checkpoint, "_EVERY", 0)
            patch.setattr(Driver, "stage", dying)
            yield

    return killing
