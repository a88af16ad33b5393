"""In Chromium: no figure looks live when it is not."""

import re
import signal
from contextlib import contextmanager

import pytest
import redis
from playwright.sync_api import expect

from tests.stream.promises import records, wait_until_committed
from tests.support.console import Served
from tests.support.furnished import add_document
from tests.support.layout import layout_faults
from tests.support.provider import api_error, echo

expect.set_options(timeout=60_000)

STALE = re.compile(r"\bstale\b")


@contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_figure_is_marked_while_its_source_is_down(page, project, provider, topics, kafka, redis_server):
    project.configure(provider, kafka=topics.settings, redis_url=redis_server.url)
    topics.send(records(100))
    worker, served = project.start_worker(), Served(project)
    wait_until_committed(topics)
    page.goto(served.link)
    state, throughput, lag, spend = (page.locator(f"#{name}") for name in ("provider", "throughput", "lag", "spend"))
    expect(throughput.locator(".figure")).to_have_text("20 / min")
    expect(lag).to_have_text("Lag0 recordsNothing is waitingFrom Kafka")
    expect(state.locator(".figure")).to_have_text("Available")

    redis_server.stop()
    for tile in (state, spend):
        expect(tile).to_contain_text(re.compile(r"Redis is unavailable\. As of \d+ s ago"))
        expect(tile).to_have_class(STALE)
    redis_server.start()
    expect(state).not_to_have_class(STALE)
    expect(state.locator(".figure")).to_have_text("Available")

    assert worker.terminate() == 0
    with frozen(kafka):
        for card in (lag, throughput, page.locator("#dqi")):
            expect(card).to_contain_text(re.compile(r"(Waiting for Kafka|Kafka is unavailable)\. As of \d+ s ago"))
        expect(spend).not_to_have_class(STALE)
    redis_server.stop()
    topics.send(records(25, start=100))
    expect(lag).to_have_text("Lag25 recordsNo worker is runningFrom Kafka", timeout=30_000)

    redis_server.start()
    with redis.Redis.from_url(redis_server.url) as client:
        client.config_set("maxmemory", 1)
    expect(page.locator("#redis")).to_contain_text("Redis takes no writes")
    assert layout_faults(page) == {}
    assert served.api("project").get("/status").json()["redis"]["state"] == "unavailable"
    served.process.kill()
    expect(lag).to_contain_text("The server gives no figures")


def test_the_overview_says_when_the_caches_database_is_down(page, project, provider, postgresql):
    url = postgresql.new_database()
    project.configure(provider, database_url=url, cache={"store": "database"})
    page.goto(Served(project).link)
    expect(page.locator("#provider .figure")).to_be_visible()
    expect(page.locator("#cache")).to_be_hidden()
    postgresql.execute(f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS false")
    expect(page.locator("#cache")).to_contain_text("The cache takes no answers")
    assert layout_faults(page) == {}


def test_a_record_that_fails_again_counts_once_and_a_hanging_provider_shows(page, project, provider, topics):
    provider.answer = lambda call: api_error(400, "context_length_exceeded")
    project.configure(provider, provider={"timeout_seconds": 40}, kafka=topics.settings)
    topics.send(records(2))
    project.start_worker()
    served = Served(project)
    wait_until_committed(topics)
    project.cli("dead-letters", "replay", project.path, "--all")
    wait_until_committed(topics)
    assert len(topics.dead()) == 4
    page.goto(served.link)
    expect(page.get_by_role("row", name="context_length")).to_have_text("context_length2")

    provider.answer = echo
    provider.hold("REF-slow")
    topics.send([(None, {"text": "REF-slow"})])
    expect(page.locator("#provider")).to_contain_text(re.compile(r"Not answering.*none for \d+ s"))
    expect(page.locator("#lag")).to_contain_text("1 recordNot moving")
    assert layout_faults(page) == {}
    provider.release("REF-slow")
    expect(page.locator("#provider .figure")).to_have_text("Available")


@pytest.mark.parametrize(("path", "cards"), [("/sync", 2), ("/documents", 1)])
def test_other_pages_mark_their_lists_while_the_network_is_cut(page, furnished, path, cards):
    add_document(furnished)
    page.goto(furnished.link)
    page.goto(furnished.origin + path)
    expect(page.get_by_role("table")).to_have_count(cards)
    for is_cut in (True, False):
        page.context.set_offline(is_cut)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator(".stale", has_text="As of")).to_have_count(cards if is_cut else 0)


def test_only_all_is_100_percent(page, furnished):
    page.goto(furnished.link)
    shown = page.evaluate(
        """async () => {
          const { percent, score } = await import("/static/format.js");
          return [[1, 614 / 617, 0.99999, 0.994, 0.004, 1e-6, 0].map(percent), [100 - 1e-12, 99.97, 0.01].map(score)];
        }"""
    )
    assert shown == [["100%", "99.5%", "99.9%", "99%", "0.4%", "0.1%", "0%"], ["100.0", "99.9", "0.1"]]
