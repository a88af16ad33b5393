"""How often the promise is broken, and what a drift costs, over seeded simulated streams in several orders.

    python -m benchmarks.student.promise [--streams 200]

The account, the audit's odds, the choice of thresholds, the times of training and the drift detector are the real ones.
The learner and the teacher are simulated, so that every wrong answer is known. The simulated learner is as sure of a
kind of record that it has never seen as of any other. Nothing here knows a record's wording, so the guard against new
wording and the grouping of near-duplicates, which would both help, take no part.
"""

import argparse
from collections import Counter
from dataclasses import dataclass

import numpy as np

from streamproc.student.account import Account, rate_for, tolerance
from streamproc.student.lesson import Trial
from streamproc.student.state import MOST_LESSONS, Goal, Observations, State
from streamproc.student.threshold import choose_threshold

GOAL, AUDIT_SHARE = Goal(0.95, "simulated"), 0.05
RECORDS = 15_000
RECORDS_PER_SYNC = 50
DIFFICULTIES = np.linspace(0, 1, 2000)
ORDINARY, UNLEARNABLE = 0, -1
"""Any other kind of record is guessed wrongly until the learner has had a few lessons of that kind."""
LESSONS_THAT_TEACH_A_KIND = 10


@dataclass
class Stream:
    """Each array has an entry for each record."""

    difficulties: np.ndarray
    luck: np.ndarray
    """A guess is wrong if the record's luck is below the learner's chance of an error."""
    kinds: np.ndarray


def shuffled(dice, records):
    return Stream(dice.integers(len(DIFFICULTIES), size=records), dice.random(records), np.full(records, ORDINARY))


def sorted_by_category(dice, records):
    """Between 3 and 80 categories follow one another."""
    stream = shuffled(dice, records)
    stream.kinds = np.sort(dice.integers(1, dice.integers(4, 82), size=records))
    return stream


def grouped_by_supplier(dice, records):
    """Each supplier has 60 records, and between 2 and 20% of the suppliers have a wording of their own."""
    stream, suppliers = shuffled(dice, records), np.arange(records) // 60 + 1
    has_own_wording = dice.random(suppliers[-1] + 1) < dice.uniform(0.02, 0.2)
    stream.kinds = np.where(has_own_wording[suppliers], suppliers, ORDINARY)
    return stream


def bursty(dice, records):
    """There are up to 20 bursts of 10 to 500 records that the learner is sure of and never gets right."""
    stream = shuffled(dice, records)
    for first in dice.integers(records, size=dice.integers(1, 21)):
        stream.kinds[first : first + int(10 * 50 ** dice.random())] = UNLEARNABLE
    return stream


def near_duplicates(dice, records):
    """Each record comes in 2 to 16 variants, which are all right or all wrong."""
    stream, originals = shuffled(dice, records), np.arange(records) // dice.integers(2, 17)
    return Stream(stream.difficulties[originals], stream.luck[originals], stream.kinds)


ORDERS = (shuffled, sorted_by_category, grouped_by_supplier, bursty, near_duplicates)


@dataclass
class Learner:
    """One version. It errs on difficult records, and on those where the teacher is erratic."""

    errors: np.ndarray
    """For each difficulty, the chance that it disagrees."""
    confidences: np.ndarray
    known_kinds: list[int]

    @classmethod
    def fit(cls, dice, lessons, noise, modesty, hardness):
        """`lessons` counts them by kind."""
        size = min(MOST_LESSONS, lessons.total())
        own = np.minimum(1, hardness / np.sqrt(size) * dice.lognormal(0, 0.15) * (DIFFICULTIES**4 + 0.002))
        errors = noise + (1 - noise) * own
        known = [kind for kind, count in lessons.items() if count >= LESSONS_THAT_TEACH_A_KIND and kind != UNLEARNABLE]
        return cls(errors, 1 - np.minimum(1, modesty * errors * dice.lognormal(0, 0.3, len(errors))), known)

    def guess(self, stream, records):
        """The confidence of each guess, and whether it is right."""
        difficulties = stream.difficulties[records]
        is_right = (stream.luck[records] >= self.errors[difficulties]) & np.isin(
            stream.kinds[records], self.known_kinds
        )
        return self.confidences[difficulties], is_right


@dataclass
class Outcome:
    answered: int = 0
    wrong: int = 0
    worst_excess: float = 0
    """The most by which the wrong answers ever exceeded the promised share."""
    stale: int = 0
    alarms: int = 0
    interval_held: bool = True
    has_stopped: bool = False


def simulate(seed, noise, modesty, order=shuffled, hardness=14, records=RECORDS, drift=0.0, drift_at=10_000):
    """`modesty` below 1 is overconfidence. From `drift_at` on, the teacher answers the share `drift` otherwise."""
    dice, state, outcome = np.random.default_rng(seed), State(), Outcome()
    stream, rate = order(dice, records), rate_for(AUDIT_SHARE)
    has_changed = (dice.random(records) < drift) & (np.arange(records) >= drift_at)
    learner, lessons, trials, knows_the_old_teacher = None, Counter(), [], True

    for first in range(0, records, RECORDS_PER_SYNC):
        some = slice(first, min(records, first + RECORDS_PER_SYNC))
        kinds, seen, epoch = stream.kinds[some].tolist(), Observations(), state.epoch
        confidences, is_right = learner.guess(stream, some) if learner else np.zeros((2, len(kinds)), bool)
        is_stale = has_changed[some] & knows_the_old_teacher
        guesses = zip(kinds, confidences.tolist(), (is_right & ~is_stale).tolist(), is_stale.tolist(), strict=True)
        for (kind, confidence, agrees, stale), draw in zip(guesses, dice.random(len(kinds)).tolist(), strict=True):
            threshold, weight = state.threshold(GOAL.agreement), 1
            if threshold and confidence >= threshold.confidence and state.most_at_stake(AUDIT_SHARE):
                odds = state.odds(AUDIT_SHARE)
                account = seen.accounts.get(state.versions) or seen.accounts.setdefault(state.versions, Account())
                if draw >= 1 / (1 + odds):
                    account.add(Account.of_answer(odds, rate, GOAL.agreement))
                    outcome.answered += 1
                    outcome.wrong += not agrees
                    outcome.stale += stale
                    excess = outcome.wrong - (1 - GOAL.agreement) * outcome.answered
                    outcome.worst_excess = max(outcome.worst_excess, excess)
                    continue
                account.add(Account.of_audit(odds, rate, agreed=agrees))
                seen.verdicts.append((state.versions, agrees))
                weight += odds
                if not agrees:  # As in a real process, a disagreement reaches the state at once.
                    state.add(seen, now=0)
                    seen = Observations()
            lessons[kind] += 1
            state.lessons += 1
            if learner:
                trials.append([Trial(confidence, agrees, [], weight)])
        state.add(seen, now=0)

        if state.epoch > epoch:
            outcome.alarms += 1
            learner, lessons, trials, knows_the_old_teacher = None, Counter(), [], first < drift_at
            state.lessons = 0
        if state.lessons >= state.next_training:
            state.trained_at = state.lessons
            learner = Learner.fit(dice, lessons, noise, modesty, hardness)
            state.publish("simulated", GOAL, choose_threshold(trials[::-1], GOAL.agreement, state.account.balance))
        if interval := state.account.interval():
            outcome.interval_held &= interval[0] <= 1 - outcome.wrong / outcome.answered <= interval[1]
    outcome.has_stopped = not state.most_at_stake(AUDIT_SHARE)
    return outcome


def steady(name, streams, noises, modesties, **settings):
    dice = np.random.default_rng(0)
    outcomes = [simulate(seed, dice.uniform(*noises), dice.uniform(*modesties), **settings) for seed in range(streams)]
    answered, excesses = sum(one.answered for one in outcomes), [one.worst_excess for one in outcomes]
    print(
        f"{name}: answered {answered / streams / RECORDS:.0%} of the records, "
        f"{1 - sum(one.wrong for one in outcomes) / max(1, answered):.1%} rightly; "
        f"the promise broke in {sum(excess > tolerance(AUDIT_SHARE) for excess in excesses)} of {streams}; "
        f"the excess was at most {np.percentile(excesses, 95):.0f} in 95% of them, and {max(excesses):.0f} in all; "
        f"the interval failed in {sum(not one.interval_held for one in outcomes)}; "
        f"{sum(one.alarms > 0 for one in outcomes)} had an alarm; "
        f"{sum(one.has_stopped for one in outcomes)} stopped for good",
        flush=True,
    )


def drifting(share, streams):
    outcomes = [simulate(seed, 0.01, 1, records=20_000, drift=share) for seed in range(streams)]
    median, high = np.percentile([one.stale for one in outcomes], [50, 95])
    print(
        f"{share:.0%} of the answers change: {median:.0f} stale answers at the median, {high:.0f} at the 95th "
        f"percentile; it stepped back in {sum(one.alarms > 0 for one in outcomes)} of {streams}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, default=200)
    streams = parser.parse_args().streams
    for order in ORDERS:
        steady(order.__name__.replace("_", " "), streams, (0, 0.04), (0.5, 1.5), order=order)
    steady("noise just too high, of which the learner sees no sign", streams, (0.05, 0.06), (0.1, 0.3), hardness=0)
    for share in (0.05, 0.1, 0.25, 0.5):
        drifting(share, streams // 4)
