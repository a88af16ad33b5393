import pytest

from streamproc.config.extraction import Student
from streamproc.student.account import Account
from streamproc.student.history import History, Tally
from streamproc.student.state import Goal, Observations, State, Threshold
from streamproc.student.summary import summarise

GOAL = Goal(0.95, "encoder")


def publish(state):
    state.publish("id", GOAL, Threshold(0.9, 0.7))
    return state


def answer(state, count, verdicts=(), version=None):
    version, account = version or state.versions, Account()
    for _ in range(count):
        account.add(Account.of_answer(1, 0.02, GOAL.agreement))
    for agreed in verdicts:
        account.add(Account.of_audit(1, 0.02, agreed=agreed))
    seen = Observations(records=count, accounts={version: account}, verdicts=[(version, one) for one in verdicts])
    state.add(seen, now=0)


def test_a_drift_withdraws_the_versions_since_it_began_and_keeps_the_account():
    state = publish(State())
    answer(state, 100, [True] * 100)
    answer(publish(state), 20, [True] * 20 + [False] * 2)
    answer(publish(state), 3, [False] * 3)
    answer(state, 4, version=3)  # Another process had not heard of the alarm yet.

    assert [state.is_discredited(version) for version in (1, 2, 3, 4)] == [False, True, True, False]
    assert state.account.balance == pytest.approx(20 + 127 * 0.05 - 5.1, abs=0.01)
    summary = summarise(state, Student())
    assert (summary["state"], summary["withdrawn"], summary["audited"]) == ("stepped_back", 27, 125)
    assert (summary["answered"], summary["measured_answers"], summary["agreement"]) == (127, 127, 1 - 5 / 127)


def test_a_student_whose_balance_is_used_up_says_so():
    summary = summarise(publish(State(account=Account(charged=25))), Student())
    assert (summary["state"], summary["audit_share"]) == ("stepped_back", 1)
    assert "stopped for good" in summary["reason"]


def test_trainings_become_rare_on_a_long_stream():
    state, times = publish(State()), []
    while state.trained_at < 100_000:
        state.trained_at = state.next_training
        times.append(state.trained_at)
    assert times[:3] == [400, 500, 625]
    assert times[-1] - times[-2] == 3000
    assert len(times) < 60


def test_the_audit_shrinks_to_its_least_share_and_grows_again_in_doubt():
    state = publish(State())
    answer(state, 2000)
    assert summarise(state, Student())["audit_share"] == 0.05
    answer(state, 0, [False, False])
    assert summarise(state, Student())["audit_share"] == 0.25


def test_a_process_that_has_died_stops_taking_a_share_of_the_balance():
    state = State()
    alone = state.most_at_stake(0.05)
    state.note_process("dead", now=0)
    state.note_process("alive", now=1)
    assert state.most_at_stake(0.05) == alone / 2
    state.note_process("alive", now=31)
    assert state.most_at_stake(0.05) == alone


def test_the_history_stays_small_and_loses_no_record():
    history = History()
    for minute in range(5000):
        history.add(Tally(records=2, answered=1), 60.0 * minute)
    assert len(history.periods) <= 96
    assert sum(period.records for period in history.periods) == history.total.records == 10_000
