"""librdkafka's built-in Kafka broker, so that the demo needs nothing installed.

It is no place for real data: it lives in memory and silently keeps only about 5 MB per partition. Topics appear on
first lookup, with 4 partitions.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from streamproc.child_process import ChildStartError, child_server, serve_parent
from streamproc.errors import ServiceError

_START_TIMEOUT_SECONDS = 30


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Run the broker on loopback, in a child process, and yield its `host:port`."""
    with ExitStack() as stack:
        try:
            address = stack.enter_context(child_server(__name__))
        except ChildStartError as error:
            raise ServiceError(
                f"The embedded Kafka broker did not start. Point --brokers at a real one instead. {error}"
            ) from error
        yield address


def _start() -> tuple[object, str]:
    from confluent_kafka import Producer  # Only the child needs it.

    # The broker belongs to a client and lasts as long as that client does.
    owner = Producer({"test.mock.num.brokers": 1})
    (broker,) = owner.list_topics(timeout=_START_TIMEOUT_SECONDS).brokers.values()
    return owner, f"{broker.host}:{broker.port}"


if __name__ == "__main__":
    serve_parent(_start)
