"""Faust's transport, with the parts that can lose records replaced.

Faust's own consumer commits past unfinished records, drops what it fetched around a rebalance, and leaves the
group when its queue is full. Its producer only logs a failed write. Here the app's consumer is a feed that the
stream fills from `Group`, and its producer writes through `Writer`.
"""

import asyncio
from collections.abc import Iterable
from typing import Any

import faust
from faust.tables.manager import TableManager
from faust.transport import base
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from mode import Service

from streamproc.stream.envelopes import Outgoing
from streamproc.stream.writer import Writer


class _NoThread(Service):
    """Stands where Faust's consumer thread would. Without an assignment, Faust commits and seeks nothing."""

    def assignment(self) -> set[TP]:
        return set()

    async def subscribe(self, topics: Iterable[str]) -> None:
        """`Group.join` does it."""


class Feed(driver.Consumer):
    def _new_consumer_thread(self) -> Any:
        return _NoThread()

    async def open_partitions(self, topic: str, partitions: set[int]) -> None:
        await self.app.topics.maybe_wait_for_subscriptions()
        await self.app.topics.on_partitions_assigned({TP(topic, partition) for partition in partitions})
        self.app.flow_control.resume()

    def wrap(self, record: Any) -> Message:
        return self._to_message(TP(record.topic, record.partition), record)

    async def push(self, message: Message) -> None:
        """Hands the message to the agents of its topic."""
        await self.callback(message)


class _ConfirmingProducer(base.Producer):
    writer: Writer

    async def send(  # type: ignore[override]
        self, topic: str, key: bytes | None, value: bytes | None, partition: int | None, **_: Any
    ) -> asyncio.Task[Any]:
        return asyncio.create_task(self.writer.write(Outgoing(topic, key, value, partition=partition)))

    def key_partition(self, topic: str, key: bytes) -> TP:
        return TP(topic, 0)


class _Transport(driver.Transport):
    Consumer = Feed
    Producer = _ConfirmingProducer


class TablesWithoutRecovery(TableManager):
    """Faust restores only a worker's own partitions of a table, and races with the input while it does.

    `Changelog` follows the whole topic all the time instead, which also gives each worker the fleet's figures.
    """

    async def _update_channels(self) -> None:
        for table in self.values():
            await table.maybe_start()
        self._tables_registered.set()

    async def on_start(self) -> None:
        await self._update_channels()


def install_transport(app: faust.App, writer: Writer) -> Feed:
    app.transport = _Transport(app.conf.broker_consumer, app)
    app.producer.writer = writer  # type: ignore[attr-defined]
    assert isinstance(app.consumer, Feed)
    return app.consumer
