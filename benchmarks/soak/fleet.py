"""Three brokers, Redis, the simulated provider and three workers, which are started again when they end."""

import subprocess
import threading
from array import array
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.cluster import KafkaCluster
from tests.support.product import Project
from tests.support.provider import OpenAIMeter, SimulatedProvider, echo
from tests.support.servers import RedisServer
from tests.support.topics import Topics

WORKERS, PARTITIONS, CONCURRENCY, RECORDS_PER_KEY = 3, 6, 64, 10
SESSION_SECONDS = 6
_KEYS_AT_A_TIME = 1000
_HEAP_PROBE = Path(__file__).resolve().parent / "heap_probe"
_SECONDS_TO_STOP = 60
"""The grace period that the deployments give."""
_CANNOT_START = 3
"""The exit code of a worker that finds Kafka or Redis down at start-up."""


def key_of(number):
    """A key's versions are near enough to each other to be in flight together."""
    return number // (_KEYS_AT_A_TIME * RECORDS_PER_KEY) * _KEYS_AT_A_TIME + number % _KEYS_AT_A_TIME


class Fleet:
    def __init__(self, cluster, redis, provider, project, topics, delivery, records):
        self.cluster, self.redis, self.provider, self.project, self.topics = cluster, redis, provider, project, topics
        self.delivery, self.records = delivery, records
        self.redis_losses = self.billed_twice = self.billed_again_after_loss = 0
        self._billed_in = array("H", bytes(2 * records))
        """For each record, which of Redis's lives saw its last answer."""
        self.refusals = []
        """While there is one, the provider gives it to every call."""
        self.workers = []
        self.in_fault = set()
        """What a fault has taken over: workers by their place, "kafka" and "redis"."""
        self.lock = threading.Lock()
        self.crashes = []
        """The logs of workers that ended by themselves, once they had started."""
        self.hangs = []
        """The end of the log of each worker that did not stop when it was told to."""
        provider.answer, provider.latency = self._answer, self._latency

    def start(self):
        self.topics.send((f"k{key_of(n)}", {"text": f"REF-{n}"}) for n in range(self.records))
        self.workers = [self.project.start_worker() for _ in range(WORKERS)]

    def supervise(self):
        with self.lock:
            for place, worker in enumerate(self.workers):
                if place not in self.in_fault and worker.exit_code is not None:
                    if worker.exit_code != _CANNOT_START or "is starting" in worker.log():
                        self.crashes.append(worker.log_path)
                    self.replace(place)

    def stop(self, worker):
        try:
            worker.terminate(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.hangs.append(worker.log()[-2000:])
        worker.kill()

    def replace(self, place):
        self.workers[place].kill()
        self.workers[place] = self.project.start_worker()

    def _answer(self, call):
        self.provider.calls.clear()  # or they would fill the memory
        if refusal := self.refusals[-1:]:
            return refusal[0]
        if call.ref:
            self._bill(int(call.ref[4:]))
        return echo(call)

    def _bill(self, number):
        before, self._billed_in[number] = self._billed_in[number], self.redis_losses + 1
        self.billed_twice += before > 0
        self.billed_again_after_loss += 0 < before <= self.redis_losses

    @staticmethod
    def _latency(call):
        """Uneven, so that a key's versions are answered out of order."""
        return 0.01 + int(call.ref[4:] or 0) * 7919 % 101 / 1000


@contextmanager
def open_fleet(folder, delivery, records):
    with ExitStack() as stack:
        cluster = stack.enter_context(KafkaCluster(folder / "kafka"))
        redis = stack.enter_context(RedisServer(folder / "redis", ["--appendonly", "yes", "--dir", folder / "redis"]))
        provider = stack.enter_context(SimulatedProvider(meter=OpenAIMeter(600_000, 10**10)))
        project = stack.enter_context(Project(folder / "project"))
        project.env["PYTHONPATH"] = str(_HEAP_PROBE)
        topics = stack.enter_context(Topics(cluster.address, project.name, PARTITIONS, replicas=3))
        project.configure(
            provider,
            provider={"max_concurrency": CONCURRENCY},
            kafka={"brokers": cluster.address, "session_timeout_seconds": SESSION_SECONDS, "delivery": delivery},
            redis_url=redis.url,
            dqi={"window_seconds": 86_400},
        )
        fleet = Fleet(cluster, redis, provider, project, topics, delivery, records)
        fleet.start()
        yield fleet
