"""A record's way past the student: it answers, or leaves the record to the model and learns from that."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from streamproc import jsontext
from streamproc.config.extraction import Student as StudentOptions
from streamproc.config.settings import ExtractionSettings
from streamproc.errors import RecordError, ServiceError
from streamproc.extraction.core import ExtractionCore
from streamproc.extraction.large_records import runner_for
from streamproc.extraction.result import STUDENT, Result, details_of
from streamproc.jsontext import JsonObject
from streamproc.learning.encoder import Encoder
from streamproc.learning.learner import Guess
from streamproc.learning.near_duplicates import RecentRecords
from streamproc.learning.passage import Passage
from streamproc.learning.wording import SureGuess
from streamproc.llm.identity import by_name
from streamproc.llm.model import Saving
from streamproc.student.account import Account, charge_for, rate_for
from streamproc.student.audit_queue import AuditQueue, Turn
from streamproc.student.curriculum import Curriculum
from streamproc.student.fleet import Fleet, LoadedVersion
from streamproc.student.lesson import Fields, Trial
from streamproc.student.state import MOST_LESSONS
from streamproc.student.stores.interface import StudentStore
from streamproc.student.summary import describe_answers, summarise
from streamproc.student.wording_guard import RecentGuesses
from streamproc.tasks import Batcher

_SECONDS_PER_DAY = 86_400
_MOST_AUDITS_MISSED = 10
"""The student pauses after this many audits in a row were answered by a fallback model, since those prove nothing."""


class StoredAnswer(NamedTuple):
    version: int
    answer: JsonObject
    nonce: str
    """Tells which of two identical records in flight stored the answer, so that only one of them enters the account."""


@dataclass
class Attempt:
    """The student's guess for a record, and what is to become of it."""

    version: LoadedVersion
    guess: Guess
    terms: np.ndarray
    own: Result | None = None
    """The result of the guess. It is None if the guess breaks a rule."""
    had_unproven_wording: bool = False
    odds: float = 0
    turn: Turn | None = None
    """It is None unless the student is sure."""


class Student:
    def __init__(
        self,
        settings: ExtractionSettings,
        options: StudentOptions,
        curriculum: Curriculum,
        fleet: Fleet,
        store: StudentStore,
        encoder: Encoder,
        *,
        waits: bool,
    ) -> None:
        self._options, self._curriculum, self._fleet, self._encoder = options, curriculum, fleet, encoder
        self._name, self._teacher = settings.stores.name, next(iter(by_name(settings.provider))) or None
        self._waits, self._thread = waits, ThreadPoolExecutor(1, "student")
        seconds = (settings.stores.cache_ttl_days or 1) * _SECONDS_PER_DAY
        self._memory: Batcher[tuple[str, bytes], bytes] = Batcher(lambda new: store.remember(new, seconds))
        self._recalls, self._guesses = Batcher(store.recall), Batcher(self._guess_all)
        self._rate = rate_for(options.audit_share)
        self._queue = AuditQueue(lambda: fleet.state.most_at_stake(options.audit_share))
        self._recent_audits, self._recent_sure_records = RecentRecords(), RecentRecords()
        self._recent_guesses = RecentGuesses(1 - options.agreement)
        self._audits_missed = 0
        self._own_accounts: dict[int, Account] = {}
        """This process's part of the account, by version."""

    def summary(self) -> JsonObject:
        return summarise(self._fleet.state, self._options)

    def summary_of_own_answers(self) -> JsonObject:
        total = Account()
        for account in self._own_accounts.values():
            total.add(account)
        return describe_answers(total)

    async def withdraw(self) -> Callable[[int], bool]:
        with suppress(ServiceError):  # The last known state must do. The next sync reports the outage.
            await self._fleet.share()
        is_discredited = self._fleet.state.is_discredited
        self._own_accounts = {number: own for number, own in self._own_accounts.items() if not is_discredited(number)}
        return is_discredited

    async def close(self) -> None:
        for batcher in (self._recalls, self._memory, self._guesses):
            await batcher.close()
        self._thread.shutdown(wait=False)

    async def extract(self, core: ExtractionCore, record: JsonObject, result_id: str | None) -> Result:
        run = runner_for(record)
        if (part := await run(self._curriculum.part_read, record)) is None:
            return await core.ask_model(record, result_id)
        # Records that the model cannot tell apart are one record.
        record_id = await run(lambda: jsontext.digest(self._name, self._curriculum.fields(record))[:32])

        # 1. What was answered before stays: the model's answer first, then the student's unless it is withdrawn.
        if await core.is_cached(record, partly=True):
            result = await core.ask_model(record, result_id)
            self._learn_from_the_cache(record_id, part, result)
            return result
        earlier = await self._recalls.submit(self._answer_key(record_id))
        if earlier and (repeated := await self._repeat(core, record, _decoded(earlier), result_id)):
            return repeated

        # 2. The student guesses. Where the model answers after all, the guess is a trial of the student.
        if self._waits:
            await self._fleet.up_to_date.wait()
        epoch = self._fleet.state.epoch
        attempt = await self._guesses.submit(self._curriculum.fields(part)) if self._fleet.version else None
        if attempt:
            attempt.own = await run(self._curriculum.result, record, attempt.guess.answer, result_id)
            if not earlier:
                self._draw(attempt, record_id)

        turn = attempt.turn if attempt else None
        try:
            # 3. If it is sure and no audit was drawn, it answers once the earlier audits allow that.
            may_answer = turn is not None and not turn.is_audit and await turn.admitted
            if attempt and may_answer and (answered := await self._answer(core, record, record_id, attempt)):
                return answered

            # 4. Otherwise the model answers, and the student learns from that.
            try:
                result = await core.ask_model(record, result_id)
            except RecordError:
                if attempt:  # Where the model gives no result, any answer of the student disagrees.
                    await self._learn(record_id, part, None, attempt, epoch)
                raise
            if result.provider != self._teacher:
                self._audits_missed += bool(turn and turn.is_audit)
            elif not result.cached:  # A cached result has joined the call of an identical record.
                await self._learn(record_id, part, result, attempt, epoch)
            return result
        finally:
            if attempt and attempt.turn:
                self._queue.leave(attempt.turn)

    async def _guess_all(self, records: Sequence[Fields]) -> list[Attempt | None]:
        if not (version := self._fleet.version):
            return [None] * len(records)

        def guess() -> list[Attempt | None]:
            passages = [*map(Passage, records)]
            guesses = version.learner.guess(passages, self._encoder)
            return [Attempt(version, one, passage.wording()) for one, passage in zip(guesses, passages, strict=True)]

        return await asyncio.wrap_future(self._thread.submit(guess))

    def _draw(self, attempt: Attempt, record_id: str) -> None:
        """If the student is sure, the record's hash decides between an answer and an audit."""
        version = attempt.version

        def is_sure() -> bool:
            attempt.had_unproven_wording = version.guard.is_unproven(attempt.terms, self._fleet.suspect_terms)
            if attempt.had_unproven_wording or not attempt.own or version.threshold is None:
                return False
            is_trusted = self._fleet.trusts(version) and self._audits_missed < _MOST_AUDITS_MISSED
            return is_trusted and attempt.guess.confidence >= version.threshold

        version.guard.notice(attempt.terms)
        if is_sure():
            attempt.odds = self._fleet.state.odds(self._options.audit_share)
            is_audit = int(record_id, 16) / 16 ** len(record_id) < 1 / (1 + attempt.odds)
            attempt.turn = Turn(charge_for(attempt.odds, self._rate), is_audit, is_sure)
            self._queue.join(attempt.turn)

    async def _answer(
        self, core: ExtractionCore, record: JsonObject, record_id: str, attempt: Attempt
    ) -> Result | None:
        """The answer is stored before it leaves, so that a record that is delivered again gets the same values."""
        assert attempt.own
        mine = StoredAnswer(attempt.version.number, attempt.guess.answer, secrets.token_hex(4))
        kept = _decoded(await self._memory.submit((self._answer_key(record_id), jsontext.to_bytes(mine))))
        if kept.nonce != mine.nonce:
            return await self._repeat(core, record, kept, attempt.own.id)
        self._fleet.seen.records += 1
        self._book(mine.version, Account.of_answer(attempt.odds, self._rate, self._options.agreement))
        return self._given(core, replace(attempt.own, cached=False), mine.version)

    async def _repeat(
        self, core: ExtractionCore, record: JsonObject, stored: StoredAnswer, result_id: str | None
    ) -> Result | None:
        """Returns None if the stored answer is withdrawn."""
        if self._fleet.state.is_discredited(stored.version):
            return None
        result = await runner_for(record)(core.result_from, record, stored.answer, STUDENT, result_id)
        return self._given(core, result, stored.version)

    def _answer_key(self, record_id: str) -> str:
        return f"{self._fleet.state.id}:{record_id}"

    def _given(self, core: ExtractionCore, result: Result, version: int) -> Result:
        saved_usd = self._fleet.state.usd_per_record
        core.model.count_saving(Saving.STUDENT, saved_usd)
        return replace(result, _details=replace(details_of(result), student_version=version, saved_usd=saved_usd))

    def _book(self, version: int, entry: Account) -> None:
        for accounts in (self._fleet.seen.accounts, self._own_accounts):
            if version not in accounts:
                accounts[version] = Account()
            accounts[version].add(entry)

    def _learn_from_the_cache(self, record_id: str, part: JsonObject, result: Result) -> None:
        """Only at first. Later, the cache may hold answers from before the model changed, or ones it has dropped."""
        state = self._fleet.state
        if not state.epoch and state.lessons < MOST_LESSONS and result.provider == self._teacher:
            self._fleet.teach(record_id, self._curriculum.lesson(part, result, 0))

    async def _learn(
        self, record_id: str, part: JsonObject, result: Result | None, attempt: Attempt | None, epoch: int
    ) -> None:
        self._audits_missed = 0
        is_audit = bool(attempt and attempt.turn and attempt.turn.is_audit and await attempt.turn.admitted)
        lesson = self._curriculum.lesson(part, result, epoch)
        if attempt:
            trial = self._curriculum.trial(lesson, attempt.guess, attempt.own)
            weight = 1 + attempt.odds if is_audit else 1
            lesson.trial = trial._replace(weight=weight, had_unproven_wording=attempt.had_unproven_wording)
            self._watch_wording(attempt, lesson.trial)
            if is_audit:
                self._book_audit(attempt, agreed=trial.agreed)
        self._fleet.teach(record_id, lesson)
        self._fleet.seen.records += 1
        if result and result.cost_usd is not None and (is_audit or not self._fleet.state.account.audited):
            self._fleet.seen.costs.append(result.cost_usd)

    def _watch_wording(self, attempt: Attempt, trial: Trial) -> None:
        if trial.agreed:
            attempt.version.guard.confirm(attempt.terms)
        if (threshold := attempt.version.threshold) is None or trial.confidence < threshold:
            return
        # Common wording is left to the drift detector, which withdraws answers. Declining it would end the audits.
        terms = np.array(attempt.version.guard.distinctive(attempt.terms), np.uint64)
        # The variants of one product fail together, which says nothing about their wording.
        if not self._recent_sure_records.is_repeat(terms.tolist()):
            self._recent_guesses.add(SureGuess(terms, trial.confidence, trial.agreed, trial.weight))
        if not trial.agreed and self._fleet.suspect_terms.isdisjoint(terms.tolist()):
            self._fleet.seen.suspect_terms += self._recent_guesses.failing_among(terms)

    def _book_audit(self, attempt: Attempt, *, agreed: bool) -> None:
        version, seen = attempt.version, self._fleet.seen
        self._book(version.number, Account.of_audit(attempt.odds, self._rate, agreed=agreed))
        # The variants of one product fail together, which is no sign of a drift.
        if not self._recent_audits.is_repeat(version.guard.distinctive(attempt.terms)):
            seen.verdicts.append((version.number, agreed))
        if not agreed:
            seen.suspect_terms += version.guard.suspects_in(attempt.terms)
            # The charge stays at stake until the fleet's account has it.
            assert attempt.turn
            self._fleet.share_soon(then=partial(self._queue.leave, attempt.turn))
            attempt.turn = None


def _decoded(stored: bytes) -> StoredAnswer:
    return StoredAnswer(*jsontext.DECODER.decode(stored.decode()))
