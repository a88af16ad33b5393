"""Gets one request answered: waits for quota, sits out outages, and gives up only on a record's own fault."""

import asyncio
import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from streamproc.errors import RecordError, ServiceError
from streamproc.llm.breaker import Admission, Breaker, FailureHistory
from streamproc.llm.bucket import TokenBucket
from streamproc.llm.endpoint import Endpoint
from streamproc.llm.messages import Reply, Request
from streamproc.llm.metering import Meter
from streamproc.llm.model import Model
from streamproc.llm.outcomes import OperatorFault, Outcome, ProviderFault, RateLimited, RecordFault, Rejected
from streamproc.llm.rate_policy import charge_of
from streamproc.llm.redaction import without_record
from streamproc.llm.silence import Silence
from streamproc.outage import FOREVER, Outage, backoff
from streamproc.tasks import cancel_and_wait, shielded_task

log = logging.getLogger(__name__)

_SECONDS_OF_ONLY_429S_WORTH_A_WARNING = 120
_STRIKES_FOR_PROVIDER_FAULTS = 8
_RATE_LIMITS_FOR_AN_OVERSIZED_REQUEST = 3


class UnavailableError(Exception):
    """This provider is down, and another should be asked."""


class Limited(Model):
    def __init__(self, endpoint: Endpoint, bucket: TokenBucket, patience: float, name: str = "") -> None:
        """A provider with a `name` is one of several. In an outage its requests move on, and it recovers by itself."""
        self.provider, self.name = endpoint.provider, name
        self.outage = Outage(name, action="Calls go to the next") if name else Outage("The provider", patience)
        self.needs_operator = False
        self.endpoint = endpoint
        self.bucket = bucket
        self.silence = Silence(self.provider.timeout)
        self._breaker = Breaker(self.outage)
        self._in_flight: set[asyncio.Task[Outcome | None]] = set()
        self._checking_health = asyncio.Lock()
        self._draining = False
        self._recovery: asyncio.Task[None] | None = None
        self._rate_limited_since: float | None = None
        self._was_rate_limited = False

    @property
    def why_unavailable(self) -> str | None:
        """Only an answer ends an outage, so its first reason may be out of date."""
        reason = self.outage.reason
        return f"{reason.rstrip('.')}, and now a rate limit" if reason and self._was_rate_limited else reason

    async def answer(self, request: Request) -> Reply:
        ticket, history = self.bucket.new_ticket(), FailureHistory(self._breaker)
        needs_comparison, rate_limits = False, 0
        while True:
            if self.name and self._breaker.is_open:
                raise UnavailableError
            async with self._breaker.admission() as admission:
                if admission is Admission.HEALTH_CHECK:
                    await self._check_health(request, ticket, admission)
                    continue
                if admission is Admission.FREE and needs_comparison and history.lacks_comparison:
                    async with self._checking_health:  # one check serves all who wait for a comparison
                        if history.lacks_comparison and not self._breaker.is_open:
                            await self._check_health(request, ticket, admission)
                    continue
                outcome = await self._attempt(request, ticket, admission)
                if isinstance(outcome, Reply):
                    self._breaker.provider_failures += history.failures > 0
                    return outcome
                self._assign_blame(outcome, history, request)
            if isinstance(outcome, RateLimited):
                rate_limits += 1
                self._refuse_if_oversized(request, rate_limits)
            elif isinstance(outcome, ProviderFault | Rejected):
                needs_comparison = isinstance(outcome, Rejected) or history.failures > 1
                await asyncio.sleep(backoff(1 if self._breaker.is_open else history.failures, longest=2))

    async def probe(self, request: Request, meter: Meter) -> None:
        check, outcome = replace(request.health_check(), meters=(meter,)), None
        while outcome is None:
            outcome = await self._attempt(check, self.bucket.new_ticket(), Admission.PROBE)
        if isinstance(outcome, RecordFault):
            raise ServiceError(f"the provider refused a request without any record: {outcome.message}")
        if isinstance(outcome, OperatorFault | Rejected | ProviderFault):
            raise ServiceError(f"the provider is unavailable: {outcome.reason}")

    async def drain(self, seconds: float) -> None:
        self._draining = True
        await cancel_and_wait([self._recovery])
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=seconds)
        await cancel_and_wait(self._in_flight)

    def _assign_blame(self, outcome: Outcome | None, history: FailureHistory, request: Request) -> None:
        match outcome:
            case RecordFault(cause, message):
                raise RecordError(cause, message)
            case OperatorFault(reason):
                self._stop_for_operator(reason, request)
            case RateLimited(reason):
                self._warn_of_endless_limit(reason, request)
            case ProviderFault(reason):
                self._provider_failed(outcome, request, first_time=not history.failures)
                history.note_failure()
                if history.blames_request(_STRIKES_FOR_PROVIDER_FAULTS):
                    raise RecordError("provider_error", f"the provider keeps failing on this record alone: {reason}")
            case Rejected(reason):
                history.note_failure()
                if history.blames_request(fewest_strikes=1):
                    raise RecordError("rejected", f"the provider rejects this record: {reason}")

    def _refuse_if_oversized(self, request: Request, rate_limits: int) -> None:
        """Some providers answer a request above the token limit with a plain 429, which holds up the whole fleet."""
        charge = charge_of(request, self.provider.charge_rule)
        if rate_limits >= _RATE_LIMITS_FOR_AN_OVERSIZED_REQUEST and self.bucket.policy.never_fits(charge):
            raise RecordError("request_too_large", f"it takes {charge} tokens, more than the limit per minute")

    async def _check_health(self, request: Request, ticket: int, admission: Admission) -> None:
        match await self._attempt(request.health_check(), ticket, admission):
            case OperatorFault(reason):
                self._stop_for_operator(reason, request)
            case Rejected(reason, is_barred=is_barred):
                self._stop_for_operator(reason if is_barred else f"it rejects every request ({reason})", request)
            case ProviderFault() as fault:
                self._breaker.provider_failures += 1
                self._provider_failed(fault, request, first_time=True)
                if self.name:  # waiting for more failures is pointless while another provider could answer
                    self._open(fault.reason, request)

    def _provider_failed(self, fault: ProviderFault, request: Request, *, first_time: bool) -> None:
        if self._breaker.failed(first_time=first_time):
            self._open(fault.reason, request)
            if fault.no_api_there and not self._breaker.answers:
                self._stop_for_operator(fault.reason, request, lead="cannot be reached; check base_url")

    def _stop_for_operator(self, reason: str, request: Request, lead: str = "refused") -> None:
        if self.outage.patience < FOREVER:  # a command has a user who can mend it now; only a worker waits
            raise ServiceError(f"the provider {lead}: {reason}")
        self.needs_operator = True
        self._open(reason, request)

    def _open(self, reason: str, request: Request) -> None:
        self._breaker.open(reason)
        if self.name and not self._draining and (self._recovery is None or self._recovery.done()):
            self._recovery = asyncio.create_task(self._recover(request.health_check()))

    async def _recover(self, check: Request) -> None:
        """No record waits here to probe the provider, so health checks do."""
        while self._breaker.is_open:
            with suppress(ServiceError):  # of Redis, which the calls meet too
                async with self._breaker.admission():
                    await self._check_health(check, self.bucket.new_ticket(), Admission.PROBE)

    def _warn_of_endless_limit(self, reason: str, request: Request) -> None:
        """A spent budget that the provider words in a way unknown here looks like a rate limit."""
        since = self._rate_limited_since = self._rate_limited_since or self.bucket.now
        if self.bucket.now - since > _SECONDS_OF_ONLY_429S_WORTH_A_WARNING:
            self._rate_limited_since, said = None, without_record(reason, request)
            log.warning("%s has only rate-limited for minutes. Check its budget (%s).", self.outage.service, said)

    async def _attempt(self, request: Request, ticket: int, admission: Admission) -> Outcome | None:
        """None means that nothing was learned about the request."""
        charge, began = charge_of(request, self.provider.charge_rule), time.monotonic()
        await self.bucket.wait_for_turn(ticket, charge)
        for meter in request.meters:
            meter.quota_wait_seconds += time.monotonic() - began
        if self._draining:
            await asyncio.Future()  # until the owner cancels it
        if admission is Admission.FREE and self._breaker.is_open:
            return None
        call = shielded_task(self._send(request, charge), self._in_flight)
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            await asyncio.wait([call])  # the slot and the cache's claim stay taken until the answer is saved
            raise

    async def _send(self, request: Request, charge: int) -> Outcome | None:
        sent_at, began, number = self.bucket.now, time.monotonic(), self._breaker.next_call_number()
        for meter in request.meters:
            meter.calls_in_flight += 1
        self.silence.call_began()
        answered_after = None
        try:
            outcome, headers = await self.endpoint.send(request)
            answered_after = None if isinstance(outcome, ProviderFault) else time.monotonic() - began
        finally:
            self.silence.call_ended(answered_after)
            for meter in request.meters:
                meter.calls_in_flight -= 1
        self._was_rate_limited = isinstance(outcome, RateLimited)
        if self.name and isinstance(outcome, Reply):
            outcome = replace(outcome, provider=self.name)
        for meter in request.meters:
            meter.count_call(outcome, charge, time.monotonic() - began)
        if isinstance(outcome, Reply | RecordFault):
            self.bucket.policy.learn(headers, charge if isinstance(outcome, Reply) else 0)
            self._breaker.answered(number)
            self._rate_limited_since, self.needs_operator = None, self.needs_operator and self._breaker.is_open
        if isinstance(outcome, Reply):
            await request.save(outcome)
        elif isinstance(outcome, RateLimited):
            await self.bucket.rate_limited(headers, sent_at)
        return outcome
