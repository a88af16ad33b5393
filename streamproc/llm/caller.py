"""Gets one request answered: waits for quota, sits out outages, and gives up only on a record's own fault."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from streamproc.config.provider import Provider
from streamproc.errors import RecordError, ServiceError
from streamproc.llm.allowance import charge_of
from streamproc.llm.breaker import Admission, Breaker, Suspicion
from streamproc.llm.bucket import Bucket
from streamproc.llm.endpoint import Endpoint
from streamproc.llm.messages import Request
from streamproc.llm.outcomes import (
    Completion,
    OperatorFault,
    Outcome,
    ProviderFault,
    RateLimited,
    RecordFault,
    Rejected,
)
from streamproc.llm.stats import Stats
from streamproc.outage import FOREVER, Outage, backoff
from streamproc.tasks import cancel_and_wait

_STRIKES_FOR_PROVIDER_FAULTS = 5

Keep = Callable[[Completion], Awaitable[None]]


class Caller:
    def __init__(self, provider: Provider, endpoint: Endpoint, bucket: Bucket, patience: float) -> None:
        self.stats = Stats()
        self.outage = Outage("The provider", patience)
        self._provider = provider
        self._endpoint = endpoint
        self._bucket = bucket
        self._breaker = Breaker(self.outage)
        self._paying: set[asyncio.Task[Outcome | None]] = set()
        self._stopping = False

    async def call(self, request: Request, keep: Keep) -> Completion:
        """`keep` gets the completion even if this call is cancelled meanwhile, as it is paid for by then."""
        ticket, suspicion = self._bucket.new_ticket(), Suspicion(self._breaker)
        needs_comparison = False
        while True:
            async with self._breaker.admission() as admission:
                unproven = admission is Admission.FREE and needs_comparison and suspicion.lacks_comparison
                if unproven or admission is Admission.CONTROL_PROBE:
                    self._judge_control(await self._attempt(request.control(), ticket, admission, _discard))
                    continue
                outcome = await self._attempt(request, ticket, admission, keep)
                if isinstance(outcome, Completion):
                    return outcome
                self._judge(outcome, suspicion)
            if isinstance(outcome, ProviderFault | Rejected):
                needs_comparison = isinstance(outcome, Rejected) or suspicion.failures > 1
                await asyncio.sleep(backoff(1 if self._breaker.is_open else suspicion.failures))

    async def probe(self, request: Request) -> None:
        """Sends the request once, without its record, and raises unless the provider answers or rate-limits it."""
        outcome = None
        while outcome is None:
            outcome = await self._attempt(request.control(), self._bucket.new_ticket(), Admission.PROBE, _discard)
        if isinstance(outcome, RecordFault):
            raise ServiceError(f"the provider refused a request without any record: {outcome.message}")
        if isinstance(outcome, OperatorFault | Rejected | ProviderFault):
            raise ServiceError(f"the provider is unavailable: {outcome.reason}")

    async def finish(self, seconds: float) -> None:
        """Starts no more calls, and gives those in flight so long to be answered and kept."""
        self._stopping = True
        if self._paying:
            await asyncio.wait(self._paying, timeout=seconds)
        await cancel_and_wait(self._paying)

    def _judge(self, outcome: Outcome | None, suspicion: Suspicion) -> None:
        match outcome:
            case RecordFault(cause, message):
                raise RecordError(cause, message)
            case OperatorFault(reason):
                self._needs_operator(reason)
            case ProviderFault(reason):
                self._breaker.failed(reason, first_time=not suspicion.failures)
                suspicion.note_failure()
                if suspicion.strikes >= _STRIKES_FOR_PROVIDER_FAULTS:
                    raise RecordError("provider_error", f"the provider keeps failing on this record alone: {reason}")
            case Rejected(reason):
                suspicion.note_failure()
                if suspicion.strikes:
                    raise RecordError("rejected", f"the provider rejects this record: {reason}")

    def _judge_control(self, outcome: Outcome | None) -> None:
        match outcome:
            case OperatorFault(reason):
                self._needs_operator(reason)
            case Rejected(reason):
                self._needs_operator(f"it rejects every request ({reason})")
            case ProviderFault(reason):
                self._breaker.failed(reason, first_time=True)

    def _needs_operator(self, reason: str) -> None:
        if self.outage.patience < FOREVER:  # whoever would not wait for ever is here to mend it now
            raise ServiceError(f"the provider refused: {reason}")
        self.outage.report(reason)

    async def _attempt(self, request: Request, ticket: int, admission: Admission, keep: Keep) -> Outcome | None:
        """None means that nothing was learned about the request."""
        charge, began = charge_of(request, self._provider.charge_rule), time.monotonic()
        await self._bucket.wait_for_turn(ticket, charge)
        self.stats.quota_wait_seconds += time.monotonic() - began
        if self._stopping:
            await asyncio.Future()  # until the owner cancels it
        if admission is Admission.FREE and self._breaker.is_open:
            return None
        paying = asyncio.create_task(self._send(request, charge, keep))
        self._paying.add(paying)
        paying.add_done_callback(self._paying.discard)
        try:
            return await asyncio.shield(paying)
        except asyncio.CancelledError:
            await asyncio.wait([paying])  # the slot and the cache's claim stay taken until the answer is kept
            raise

    async def _send(self, request: Request, charge: int, keep: Keep) -> Outcome | None:
        sent_at, began = self._bucket.now, time.monotonic()
        self.stats.calls_in_flight += 1
        try:
            response = await self._endpoint.send(request)
        finally:
            self.stats.calls_in_flight -= 1
        outcome = response.outcome
        self.stats.calls[_LABELS.get(type(outcome), "failed")] += 1
        if isinstance(outcome, Completion | RecordFault | RateLimited):
            self._bucket.allowance.learn(response.headers, charge)
        if isinstance(outcome, Completion | RecordFault):
            self._breaker.answered()
            self.stats.usage += outcome.usage
        if isinstance(outcome, Completion):
            self.stats.charged_tokens += charge
            self.stats.observe_latency(time.monotonic() - began)
            await keep(outcome)
        elif isinstance(outcome, RateLimited):
            if self._bucket.allowance.never_fits(charge):
                return RecordFault("request_too_large", f"it takes {charge} tokens, more than the limit per minute")
            await self._bucket.rate_limited(response.headers, sent_at)
        return outcome


_LABELS: dict[type, str] = {Completion: "answered", RateLimited: "rate_limited", RecordFault: "refused"}


async def _discard(completion: Completion) -> None:
    """A control request is only asked whether it succeeds."""
