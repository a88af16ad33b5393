"""The faults. Their kinds, targets and lengths follow from the seed; each is due at a share of the records."""

import shutil
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.soak.fleet import SESSION_SECONDS, WORKERS
from tests.support.provider import api_error

WEIGHTS = {
    "worker kills": 40,
    "worker restarts": 15,
    "joins": 15,
    "short worker freezes": 300,
    "worker freezes past the session": 20,
    "broker kills": 10,
    "broker restarts": 5,
    "broker freezes": 45,
    "Redis restarts": 45,
    "Redis restarts without its data": 15,
    "Redis freezes": 140,
    "provider outages": 175,
    "rate limits": 175,
}


class Faults:
    """They overlap, but only one at a time has a given worker, Redis or the brokers. Worker 0 is never ended."""

    def __init__(self, fleet, dice, total):
        self.done = Counter()
        self._fleet, self._total = fleet, total
        kinds = dice.choices([*WEIGHTS], [*WEIGHTS.values()], k=total)
        self._planned = deque((kind, dice.randrange(6), dice.uniform(0.2, 1)) for kind in kinds)
        self._threads, self._running = ThreadPoolExecutor(8), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._threads.shutdown()
        for fault in self._running:
            fault.result()

    def inject_due(self, progress):
        """The last is due shortly before the end. One whose target is taken waits, and lets others pass."""
        due = min(self._total, int(progress / 0.97 * self._total)) - self.done.total()
        for fault in [*self._planned][: max(0, due)]:
            kind, choice, seconds = fault
            target = self._target(kind, choice)
            with self._fleet.lock:
                if target in self._fleet.in_fault:
                    continue
                self._fleet.in_fault.add(target)
            self._planned.remove(fault)
            self.done[kind] += 1
            self._running.append(self._threads.submit(self._run, kind, target, choice, seconds))

    @staticmethod
    def _target(kind, choice):
        if kind in ("worker kills", "worker restarts"):
            return 1 + choice % (WORKERS - 1)
        if "worker" in kind:
            return choice % WORKERS
        return {"broker": "kafka", "Redis": "redis", "joins": "joiner"}.get(kind.split()[0], "provider")

    def _run(self, kind, target, choice, seconds):
        fleet, node = self._fleet, 1 + choice % 3
        try:
            match kind:
                case "worker kills":
                    fleet.replace(target)
                case "worker restarts":
                    fleet.stop(fleet.workers[target])
                    fleet.replace(target)
                case "joins":
                    joiner = fleet.project.start_worker()
                    time.sleep(10 + 10 * seconds)
                    fleet.stop(joiner)
                case "short worker freezes":
                    _freeze(fleet.workers[target], 2 * seconds)
                case "worker freezes past the session":
                    _freeze(fleet.workers[target], SESSION_SECONDS + 1 + 3 * seconds)
                case "broker kills" | "broker restarts":
                    with fleet.cluster.without(node, crash=kind == "broker kills"):
                        time.sleep(seconds)
                case "broker freezes":
                    _freeze(fleet.cluster.brokers[node].process, 2 * seconds)
                case "Redis restarts" | "Redis restarts without its data":
                    fleet.redis.stop()
                    time.sleep(seconds / 2)
                    if kind != "Redis restarts":
                        shutil.rmtree(fleet.redis.folder / "appendonlydir")
                        fleet.redis_losses += 1
                    fleet.redis.start()
                case "Redis freezes":
                    _freeze(fleet.redis.process, seconds)
                case "provider outages":
                    with self._refusing(api_error((500, 502, 503)[choice % 3], type="server_error")):
                        time.sleep(seconds / 2)
                case "rate limits":
                    wait = {"retry-after-ms": str(round(500 * seconds))}
                    with self._refusing(api_error(429, "rate_limit_exceeded", type="requests", headers=wait)):
                        time.sleep(seconds / 2)
        finally:
            fleet.in_fault.discard(target)

    @contextmanager
    def _refusing(self, response):
        self._fleet.refusals.append(response)
        yield
        self._fleet.refusals.remove(response)


def _freeze(process, seconds):
    process.freeze()
    time.sleep(seconds)
    process.thaw()
