import gc

import pytest

from tests.security.secured import SecuredKafka, SecuredRedis, write_certificates


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def secured_kafka(tmp_path_factory, certificates):
    with SecuredKafka(tmp_path_factory.mktemp("kafka"), certificates) as server:
        yield server


@pytest.fixture(scope="module")
def secured_redis(tmp_path_factory, certificates):
    with SecuredRedis(tmp_path_factory.mktemp("redis"), certificates) as server:
        yield server


@pytest.fixture(autouse=True)
def collect_closing_connections():
    """Now, under this test's warning filters (see TLS_GOODBYE), and not during some later test."""
    yield
    gc.collect()
