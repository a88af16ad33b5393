"""A round: requests are gathered into files, sent as batches, waited for, and their responses noted."""

import asyncio
import hashlib
import itertools
import logging
import math
import socket
import tempfile
from collections.abc import Callable
from typing import IO

from streamproc import jsontext
from streamproc.errors import ServiceError
from streamproc.llm.batches.api import BatchApi, BatchState, GoneError, QueueFullError, responses_in
from streamproc.llm.batches.journal import Batch, Journal, Line
from streamproc.llm.model import DeferredError
from streamproc.llm.outcomes import OperatorFault, ProviderFault, RateLimited
from streamproc.llm.responses import read_outcome
from streamproc.llm.spending import Budget, cap_reached
from streamproc.outage import backoff

log = logging.getLogger(__name__)

MOST_LINES = 50_000
MOST_BYTES = 25_000_000
"""An eighth of what providers allow, since a file is in memory while it is sent."""
FIRST_POLL_SECONDS = 2.0
_LONGEST_POLL_SECONDS = 120
_AZURE_POLL_SECONDS = 60
_MOST_FAILURES = 3
_LINES_NOTED_AT_ONCE = 1000

Book = Callable[[int, bytes], None]
OnProgress = Callable[[int, int], None]
"""Gets how many of a round's requests are done, and how many it has."""


class Rounds:
    def __init__(self, api: BatchApi, journal: Journal, budget: Budget, book: Book) -> None:
        """`book` gets each response once, when it is noted."""
        self._api, self._journal, self._budget, self._book = api, journal, budget, book
        self._sent: list[Batch] = []
        self._wanted: set[int] = set()
        self._draft: tuple[Batch, IO[bytes]] | None = None
        self._lines_in_draft = 0
        self._queueing = asyncio.Lock()
        self._room = math.inf
        """The bytes that the provider is thought to let wait at once."""
        self._refused_sizes: list[int] = []
        self._rounds_refused = 0
        self.is_full = False
        """This round takes no more requests."""

    async def resume(self) -> None:
        """Takes up what an earlier process left."""
        for batch in self._journal.batches():
            if batch.file_id and not batch.batch_id:  # it ended between creating the batch and noting that, or before
                batch.batch_id = await self._api.find(batch.file_id)
            if batch.batch_id:
                self._journal.save(batch)
                self._sent.append(batch)
            else:
                # An upload may have arrived although its id was never noted. The file holds records, so it must go.
                strays = [] if batch.file_id else await self._api.files_named(self._file_name(batch))
                await self._discard(batch, *strays)

    async def response_to(self, body: bytes, worst_case_usd: float) -> tuple[int, bytes]:
        """The status and body that a batch has brought. Without them it raises DeferredError."""
        line_id = hashlib.sha256(body).hexdigest()[:32]
        async with self._queueing:
            line = self._journal.line(line_id)
            if line.status:
                return line.status, line.body
            if line.batch:
                self._wanted.add(line.batch)
            elif not self.is_full:
                await self._queue(line_id, line, self._api.request_line(line_id, body), worst_case_usd)
        raise DeferredError

    async def finish_round(self, on_progress: OnProgress) -> None:
        await self._submit()
        if self.is_full and not self._sent and not self._refused_sizes and self._budget.cap_usd:
            raise ServiceError(cap_reached(self._budget.cap_usd))
        for batch in self._sent:
            if not self._may_be_needed(batch) and batch.batch_id and await self._api.cancel(batch.batch_id):
                log.warning("Cancelled %s: the file or the pipeline has changed since it was sent.", batch.batch_id)
        accepted = await self._wait(on_progress)
        await self._adapt_room(accepted)
        self._wanted, self._refused_sizes, self.is_full = set(), [], False

    def close(self) -> None:
        if self._draft:
            self._draft[1].close()

    def _may_be_needed(self, batch: Batch) -> bool:
        """A full round has not read all rows, so it cannot tell that a batch is of no use."""
        return batch.number in self._wanted or self.is_full

    async def _queue(self, line_id: str, line: Line, text: bytes, worst_case_usd: float) -> None:
        if self._draft and (self._lines_in_draft == MOST_LINES or self._draft[0].size + len(text) > MOST_BYTES):
            await self._submit()
        waiting = [*self._sent, *(self._draft[:1] if self._draft else ())]
        spent = (self._budget.today_usd or 0) + sum(batch.worst_case_usd for batch in waiting)
        is_too_much = bool(waiting) and sum(batch.size for batch in waiting) + len(text) > self._room
        self.is_full = bool(is_too_much or self._refused_sizes or spent >= (self._budget.cap_usd or math.inf))
        if self.is_full:
            return
        if not self._draft:
            self._draft, self._lines_in_draft = (self._journal.new_batch(), self._scratch_file()), 0
        batch, file = self._draft
        file.write(text)
        batch.size, batch.worst_case_usd = batch.size + len(text), batch.worst_case_usd + worst_case_usd
        self._lines_in_draft += 1
        self._wanted.add(batch.number)
        self._journal.put(line_id, line._replace(batch=batch.number))

    async def _submit(self) -> None:
        if not self._draft:
            return
        (batch, file), self._draft = self._draft, None
        with file:
            batch.file_id = await self._api.upload(file, self._file_name(batch))
        self._journal.save(batch)  # first, since only the file's id can find a batch whose own id was never noted
        try:
            batch.batch_id = await self._api.create(batch.file_id)
        except QueueFullError:
            self._refused_sizes.append(batch.size)
            await self._discard(batch)
            return
        self._journal.save(batch)
        self._sent.append(batch)

    async def _wait(self, on_progress: OnProgress) -> int:
        """Returns the bytes of the batches that the provider ran."""
        lines = {batch.number: self._journal.waiting_in(batch) for batch in self._sent}
        done, accepted, seconds = dict.fromkeys(lines, 0), 0, FIRST_POLL_SECONDS
        while self._sent:
            on_progress(sum(done.values()), sum(lines.values()))
            await asyncio.sleep(seconds)
            seconds = _AZURE_POLL_SECONDS if self._api.is_azure else min(1.5 * seconds, _LONGEST_POLL_SECONDS)
            for batch in [*self._sent]:
                state = await self._state_of(batch)
                done[batch.number] = min(state.done, lines[batch.number])
                if state.has_ended:
                    await self._collect(batch, state)
                    accepted += 0 if state.is_queue_full else batch.size
        return accepted

    async def _state_of(self, batch: Batch) -> BatchState:
        try:
            return await self._api.state(str(batch.batch_id))
        except GoneError:
            raise ServiceError(
                f"the provider does not know {batch.batch_id}. Use the API key that sent it, "
                f"or delete {self._journal.folder} to send its requests again"
            ) from None

    async def _collect(self, batch: Batch, state: BatchState) -> None:
        refusal = None
        for file_id in state.result_files if self._journal.waiting_in(batch) else ():
            with self._scratch_file() as file:
                try:
                    await self._api.download(file_id, file)
                except GoneError:
                    log.warning(
                        "The provider no longer has the results of %s. They are asked for again.", batch.batch_id
                    )
                refusal = await self._note(batch, file) or refusal
        unanswered = self._journal.waiting_in(batch)
        self._sent.remove(batch)
        await self._discard(batch, *state.result_files)
        if state.is_queue_full:
            self._refused_sizes.append(batch.size)
        elif (refusal or state.status == "failed") and self._may_be_needed(batch):
            raise ServiceError(
                f"the provider refused {batch.batch_id}: {refusal or state.error or 'it gave no reason'}"
            )
        elif unanswered and batch.number in self._wanted:
            if state.status != "expired":
                raise ServiceError(
                    f"{batch.batch_id} is {state.status} with {unanswered:,} requests unanswered. Run it again"
                )
            log.warning(
                "%s expired with %s requests unanswered. They go into the next.", batch.batch_id, f"{unanswered:,}"
            )

    async def _note(self, batch: Batch, file: IO[bytes]) -> str | None:
        """Returns the reason if the operator must act before more is sent."""
        refusal, responses = None, responses_in(file)
        while some := list(itertools.islice(responses, _LINES_NOTED_AT_ONCE)):
            with self._journal.transaction():
                for line_id, status, body in some:
                    if (line := self._journal.line(line_id)).batch != batch.number:
                        continue  # an earlier process has noted it
                    outcome, failures = read_outcome(status, body), line.failures + 1
                    if isinstance(outcome, OperatorFault):
                        refusal = outcome.reason
                    elif isinstance(outcome, ProviderFault | RateLimited) and failures < _MOST_FAILURES:
                        self._journal.put(line_id, Line(failures=failures))
                    else:
                        self._journal.put(line_id, Line(status=status, body=body))
                        self._book(status, body)
            await self._budget.sync()
        return refusal

    async def _discard(self, batch: Batch, *other_files: str) -> None:
        self._journal.release(batch)  # first, so that a later process does not look for the deleted results
        for file_id in filter(None, (batch.file_id, *other_files)):
            await self._api.delete(file_id)
        self._journal.remove(batch)

    async def _adapt_room(self, accepted: int) -> None:
        """The provider does not tell its limit, and other jobs share it. So the room shrinks fast and grows slowly."""
        if not self._refused_sizes:
            self._room *= 1.25
            self._rounds_refused = 0
            return
        self._room = accepted or min(self._refused_sizes) / 2
        log.warning("The provider's queue of batches is full. Sending less at a time.")
        if not accepted:
            self._rounds_refused += 1
            await asyncio.sleep(backoff(self._rounds_refused, first=FIRST_POLL_SECONDS / 2, longest=600))

    def _file_name(self, batch: Batch) -> str:
        """No other job that uses the same account has this name for a file."""
        job = jsontext.digest(socket.gethostname(), str(self._journal.folder.resolve()))
        return f"streamproc-{job[:16]}-{batch.number}.jsonl"

    def _scratch_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._journal.folder)
