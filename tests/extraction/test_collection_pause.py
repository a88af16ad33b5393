import gc

import pytest

from streamproc.extraction.collection_pause import CollectionPause
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _collector():
    gc.enable()
    yield
    gc.enable()


def test_the_pause_lasts_until_the_last_holder_ends_it():
    pause, enabled = CollectionPause(600), []
    for step in (pause.begin, pause.begin, pause.end, pause.end):
        step()
        enabled.append(gc.isenabled())
    assert enabled == [False, False, False, True]


def test_holders_that_never_cease_cannot_stop_the_collector_for_ever():
    pause = CollectionPause(0.01)
    for _ in range(2):
        pause.begin()
        wait_until(gc.isenabled, 30, "the pause to run out")


def test_a_collector_that_the_program_has_switched_off_stays_off():
    pause = CollectionPause(600)
    pause.begin()
    pause.end()
    gc.disable()
    pause.begin()
    pause.end()
    assert not gc.isenabled()
