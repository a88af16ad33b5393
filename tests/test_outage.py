from types import SimpleNamespace

import pytest

from streamproc.errors import ServiceError
from streamproc.outage import Outage, backoff


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr("streamproc.outage.time", clock)
    return clock


@pytest.mark.parametrize(("failures", "longest"), [(1, 0.25), (3, 1), (10_000, 5)])
def test_backoff_doubles_up_to_a_limit_with_jitter(failures, longest):
    waits = {backoff(failures) for _ in range(20)}
    assert len(waits) > 1
    assert all(0.7 * longest <= wait <= longest for wait in waits)


def test_an_outage_logs_its_start_a_new_reason_and_its_end(clock, caplog):
    outage = Outage("Redis")
    outage.end()
    for reason in ("refused", "refused", "loading."):
        outage.report(reason)
        clock.now += 10
    outage.end()
    assert caplog.messages == [
        "Redis is unavailable: refused. Waiting for it.",
        "Redis is unavailable: loading. Waiting for it.",
        "Redis is back after 30 s.",
    ]


def test_patience_counts_from_the_start_of_each_outage(clock):
    outage = Outage("Redis", patience=45)
    for _ in range(2):
        outage.end()
        outage.report("refused")
        clock.now += 44
        outage.report("loading")
    clock.now += 1
    with pytest.raises(ServiceError, match="Redis is unavailable: full"):
        outage.report("full")
