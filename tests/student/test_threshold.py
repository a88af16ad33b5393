import pytest
from scipy.stats import binom

from streamproc.student.lesson import Trial
from streamproc.student.threshold import choose_threshold


def trials(count, confidence, wrong=0, **fields):
    """Each trial is a group of its own."""
    return [[Trial(confidence, number >= wrong, [], **fields)] for number in range(count)]


@pytest.mark.parametrize("size", [300, 1000, 4000])
def test_a_threshold_allows_as_many_errors_as_the_exact_binomial_test(size):
    most = int(binom.ppf(0.1, size, 0.05)) - 1
    assert choose_threshold(trials(size, 0.99, most), 0.95, balance=20) == (0.99, 1)
    assert choose_threshold(trials(size, 0.99, most + 1), 0.95, balance=20) is None


def test_no_trials_and_guesses_that_it_doubts_give_no_threshold():
    assert choose_threshold([], 0.95, balance=20) is None
    assert choose_threshold(trials(1000, 0.4), 0.95, balance=20) is None


def test_near_duplicates_count_once():
    eight_each = [group * 8 for group in trials(20, 0.99)]
    assert choose_threshold(eight_each, 0.95, balance=20) is None
    assert choose_threshold(trials(160, 0.99), 0.95, balance=20)


def test_an_audit_stands_for_the_answers_around_it():
    sure, unsure = trials(200, 0.99, weight=20), trials(1000, 0.6, wrong=400)
    assert choose_threshold(sure + unsure, 0.95, balance=20) == (0.99, 0.8)


def test_a_low_balance_asks_for_surer_answers_and_none_excuses_a_band_that_is_mostly_wrong():
    bands = trials(3000, 0.99) + trials(200, 0.8, wrong=40) + trials(20, 0.7, wrong=15)
    assert [choose_threshold(bands, 0.95, balance).confidence for balance in (5, 1000)] == [0.99, 0.8]
