"""Fixtures for real servers, the simulated provider and the product, and the rule for skips."""

import os
from collections.abc import Callable, Iterator

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgresql import PostgresqlServer, postgresql_server
from tests.support.product import Project
from tests.support.provider import SimulatedProvider
from tests.support.proxies import LoopbackProxy
from tests.support.servers import KafkaServer, RedisServer
from tests.support.tools import Unavailable
from tests.support.topics import Topics

LOG_LINES_SHOWN = 150

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[KafkaServer]:
    """Shared by the tests of one pytest process. A test that stops it must start it again."""
    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def redis_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[RedisServer]:
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server: RedisServer) -> str:
    return redis_server.url


@pytest.fixture(scope="session")
def postgresql() -> Iterator[PostgresqlServer]:
    with postgresql_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request: pytest.FixtureRequest) -> str | None:
    """A test that takes it runs on both back ends, each time on an empty database."""
    return request.getfixturevalue("postgresql").new_database() if request.param == "postgresql" else None


@pytest.fixture
def provider() -> Iterator[SimulatedProvider]:
    with SimulatedProvider() as simulated:
        yield simulated


@pytest.fixture
def project(tmp_path) -> Iterator[Project]:
    with Project(tmp_path) as project:
        yield project
    for process in project.processes:  # pytest shows this only for a test that failed
        print(f"==> {process.log_path} <==", *process.log().splitlines()[-LOG_LINES_SHOWN:], sep="\n")


@pytest.fixture
def proxy() -> Iterator[LoopbackProxy]:
    """A proxy that asks for the login me:s3cret."""
    with LoopbackProxy("me:s3cret") as server:
        yield server


@pytest.fixture
def set_proxy(monkeypatch: pytest.MonkeyPatch) -> Callable[[str], None]:
    """Sets a proxy for all addresses, in place of any that the machine has."""

    def set_proxy(url: str) -> None:
        for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
            monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, url)

    return set_proxy


@pytest.fixture
def topics(kafka: KafkaServer, project: Project) -> Iterator[Topics]:
    kafka.start()  # in case an earlier test failed with the broker stopped
    with Topics(kafka.address, project.name) as topics:
        yield topics


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _skip_if_unavailable():
    try:
        return (yield)
    except Unavailable as reason:
        pytest.skip(str(reason))


def _fail_skip_in_ci(report: pytest.TestReport | pytest.CollectReport):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"With CI=true no test may skip. {reason}"
    return report
