"""What a fleet knows of its student, and the rules by which that changes. It does no I/O."""

import math
import secrets
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from streamproc.errors import ConfigError
from streamproc.jsontext import DECODER, JsonObject
from streamproc.student.account import Account
from streamproc.student.drift import DriftDetector
from streamproc.student.history import History, Tally

FORMAT_VERSION = 2
"""Of the state, the lessons, the remembered answers and the learner."""
MOST_LESSONS_STORED = 10_000
MOST_LESSONS = 6000
"""A version trains on at most this many lessons, of which no two are near-duplicates."""

_FIRST_TRAINING = 400
_GROWTH = 1.25
_LATER_STEP = 550
"""Once it answers most records, lessons come slowly, and a quarter more would leave a version in use for too long."""
_MOST_ANSWERS_BETWEEN_TRAININGS = 3000
_ODDS_IN_DOUBT = 3.0
_COSTS_AVERAGED = 1000
_MOST_SUSPECT_TERMS = 2000
_MOST_VERSIONS_LISTED = 200
_PROCESS_SECONDS = 30.0
"""A process counts as part of the fleet for this long after it has last said so."""


class Goal(NamedTuple):
    """The settings that a version was trained for."""

    agreement: float
    encoder: str
    """A digest of its file."""


class Threshold(NamedTuple):
    confidence: float
    share: float
    """The estimated share of the records that reach this confidence."""


class Version(BaseModel):
    number: int
    id: str
    """A digest of the stored learner."""
    goal: Goal
    threshold: Threshold | None
    """A version without a threshold only guesses beside the model, which tests it at no risk."""

    def threshold_for(self, agreement: float) -> Threshold | None:
        return self.threshold if self.goal.agreement >= agreement else None


class Observations(BaseModel):
    """What one process has seen since it last told the fleet."""

    records: int = 0
    accounts: dict[int, Account] = {}
    """By the number of the version that was sure."""
    verdicts: list[tuple[int, bool]] = []
    """For the drift detector: each audit's version and whether it agreed, without the audits of near-duplicates."""
    suspect_terms: list[int] = []
    costs: list[float] = []
    """Of audited records, which are like those that the student answers."""


class State(BaseModel):
    format: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    """Stored answers carry this id. If the state is lost, so is their account, and they are not given again."""
    writer: str = ""
    processes: dict[str, float] = {}
    """The time until which each process of the fleet counts as running."""

    epoch: int = 0
    """How often it has had to start anew. Lessons count only in their own epoch."""
    lessons: int = 0
    trained_at: int = 0
    """The number of lessons at the last training."""
    trained_for: Goal | None = None
    versions: int = 0
    """The number of the newest version. It goes on counting through all epochs."""
    version: Version | None = None
    obstacles: dict[str, float] = {}
    """The attributes that agreed too seldom at the last training, with their agreement."""
    failure: str | None = None
    """Of the last training."""
    trainer: str | None = None
    trainer_until: float = 0

    account: Account = Account()
    """Of all answers that the student has ever given. Stepping back leaves it as it is."""
    drift: DriftDetector = DriftDetector()
    suspect_terms: list[int] = []
    """The rare terms of records whose audits have disagreed since the last training."""
    stepped_back_at: float | None = None
    answers_by_version: dict[int, int] = {}
    discredited: list[tuple[int, int]] = []
    """The first and last number of each run of versions whose answers are withdrawn."""
    withdrawn: int = 0
    """The number of answers that those versions had given."""

    usd_per_record: float | None = None
    priced: int = 0
    history: History = History()

    @classmethod
    def from_stored(cls, stored: bytes | None) -> Self:
        fields = DECODER.decode(stored.decode()) if stored else {}
        if fields.get("format", 0) > FORMAT_VERSION:
            raise ConfigError("The student was stored by a newer streamproc. Upgrade, or remove extraction.student")
        return cls.model_validate(_migrated_from_format_1(fields) if fields.get("format") == 1 else fields)

    def threshold(self, agreement: float) -> Threshold | None:
        return self.version.threshold_for(agreement) if self.version else None

    def odds(self, audit_share: float) -> float:
        """The number of answers for each audit, from now on."""
        odds = self.account.odds(audit_share, max(1, len(self.processes)))
        return min(odds, _ODDS_IN_DOUBT) if self.drift.is_doubtful else odds

    def most_at_stake(self, audit_share: float) -> float:
        return self.account.most_at_stake(audit_share, max(1, len(self.processes)))

    def is_discredited(self, version: int) -> bool:
        return any(first <= version <= last for first, last in self.discredited)

    @property
    def next_training(self) -> int:
        """At so many lessons."""
        is_improving = self.version and self.version.threshold and self.trained_at < MOST_LESSONS_STORED
        longest = _LATER_STEP if is_improving else _MOST_ANSWERS_BETWEEN_TRAININGS
        return max(_FIRST_TRAINING, min(math.ceil(self.trained_at * _GROWTH), self.trained_at + longest))

    def note_process(self, name: str, now: float) -> None:
        """Renews a process's entry only when half of its time has run out, so that an idle fleet seldom writes."""
        if self.processes.get(name, 0) - now < _PROCESS_SECONDS / 2:
            running = {other: until for other, until in self.processes.items() if until > now}
            self.processes = running | {name: now + _PROCESS_SECONDS}

    def add(self, seen: Observations, now: float) -> None:
        added = Account()
        for version, account in seen.accounts.items():
            added.add(account)
            if self.is_discredited(version):
                self.withdrawn += account.answered
            elif version in self.answers_by_version:
                self.answers_by_version[version] += account.answered
        self.account.add(added)
        self.history.add(Tally.of(seen.records, added), now)
        self.suspect_terms = [*dict.fromkeys(self.suspect_terms + seen.suspect_terms)][-_MOST_SUSPECT_TERMS:]
        for cost in seen.costs:
            self.priced += 1
            mean = self.usd_per_record or 0.0
            self.usd_per_record = mean + (cost - mean) / min(self.priced, _COSTS_AVERAGED)  # it follows a new price
        for version, agreed in seen.verdicts:
            if self.version and not self.is_discredited(version):
                self.drift.add_audit(version, self.version.goal.agreement, agreed=agreed)
                if (first := self.drift.first_discredited_version) is not None:
                    self._step_back(first, now)

    def publish(self, version_id: str, goal: Goal, threshold: Threshold | None) -> None:
        self.versions += 1
        self.version = Version(number=self.versions, id=version_id, goal=goal, threshold=threshold)
        self.answers_by_version[self.versions] = 0
        self.answers_by_version.pop(self.versions - _MOST_VERSIONS_LISTED, None)

    def _step_back(self, first_discredited: int, now: float) -> None:
        self.discredited.append((first_discredited, self.versions))
        if len(self.discredited) > _MOST_VERSIONS_LISTED:
            # Joining the two oldest runs withdraws a few good answers too, and keeps the state small.
            self.discredited[:2] = [(self.discredited[0][0], self.discredited[1][1])]
        for version in range(first_discredited, self.versions + 1):
            self.withdrawn += self.answers_by_version.pop(version, 0)
        self.epoch += 1
        self.stepped_back_at = now
        self.drift = DriftDetector.starting_at(self.versions + 1)
        self.version, self.obstacles, self.suspect_terms = None, {}, []
        self.lessons = self.trained_at = 0


def _migrated_from_format_1(fields: JsonObject) -> JsonObject:
    """Format 1 kept no account of its answers, so they are withdrawn. Its lessons stay, and a training is due."""
    history = fields["history"]
    for tally in (history["total"], *history["periods"]):
        disagreed = tally["audited"] - tally["agreed"]
        tally["estimated_wrong"] = tally["answered"] * disagreed / max(1, tally["audited"])
    return fields | {
        "format": FORMAT_VERSION,
        "version": None,
        "trained_at": 0,
        "withdrawn": history["total"]["answered"],
    }
