"""Chooses the confidence from which the student answers.

The choice decides how much the student saves. The promise does not rest on it, but on the account.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betaincinv

from streamproc.student.lesson import Trial
from streamproc.student.state import Threshold

LOWEST_THRESHOLD = 0.5
_MOST_GROUPS = 4000
_CONFIDENCE_OF_THE_BOUND = 0.9
_AMPLE_BALANCE = 100
_TOLERATED_FACTORS = (1.5, 7.0)
"""The least sure answers may be wrong this much more often than the promise allows on average.

The first factor holds for an empty account, which must earn a balance, and the second for an ample one.
"""


def choose_threshold(groups: Sequence[Sequence[Trial]], agreement: float, balance: float) -> Threshold | None:
    """Each group has the trials of near-duplicate records, and the newest group comes first.

    Returns None if the trials do not show the promised agreement at any threshold.
    """
    all_records, usable = 0.0, []
    for group in groups[:_MOST_GROUPS]:
        group_weight = sum(trial.weight for trial in group)
        all_records += group_weight
        usable += [(trial, group_weight) for trial in group if not trial.had_unproven_wording]
    if not usable:
        return None
    usable.sort(key=lambda pair: -pair[0].confidence)
    ranked = [trial for trial, _ in usable]
    confidences = np.array([trial.confidence for trial in ranked])
    weights = np.array([trial.weight for trial in ranked])

    # For each threshold, these estimate how many records reached it, and how many of those were guessed wrongly.
    # Isotonic regression smooths the errors first, so that one audit of a large weight cannot move the threshold far.
    error_rates = isotonic_regression([float(not trial.agreed) for trial in ranked]).x
    records, wrong = np.cumsum(weights), np.cumsum(weights * error_rates)

    # This is the Clopper-Pearson bound with Kish's effective sample size, as Korn and Graubard use it for surveys.
    # A group of near-duplicates counts as one observation of their joint weight.
    allowed = 1 - agreement
    size = records**2 / np.cumsum(weights * [group_weight for _, group_weight in usable])
    errors = size * wrong / records
    is_proven = betaincinv(errors + 1, size - errors, _CONFIDENCE_OF_THE_BOUND) <= allowed
    is_last_of_its_confidence = confidences > np.append(confidences[1:], 0)
    candidates = np.flatnonzero(is_proven & is_last_of_its_confidence & (confidences >= LOWEST_THRESHOLD))
    if not len(candidates):
        return None

    # The gain stops growing where the records that a lower threshold would add are wrong too often.
    tolerated = min(0.5, allowed * np.interp(balance, (0, _AMPLE_BALANCE), _TOLERATED_FACTORS))
    best = candidates[(tolerated * records - wrong)[candidates].argmax()]
    return Threshold(float(confidences[best]), float(records[best]) / all_records)
