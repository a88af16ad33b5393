"""Reads topics without joining a group."""

from collections.abc import AsyncGenerator, Collection
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from streamproc.config.kafka import Kafka
from streamproc.stream.cluster import client_settings, open_admin, reaching, stop_briefly


async def partitions_of(kafka: Kafka, topics: Collection[str]) -> list[Any]:
    """A broker that creates topics on first use does so now."""
    async with open_admin(kafka) as admin:
        described = await admin.describe_topics(list(topics))
    return [TopicPartition(topic["topic"], p["partition"]) for topic in described for p in topic["partitions"]]


async def tail(kafka: Kafka, topics: Collection[str]) -> AsyncGenerator[Any]:
    """Every message from the beginning, and new ones as they come."""
    consumer = AIOKafkaConsumer(**client_settings(kafka), auto_offset_reset="earliest")
    async with reaching(kafka):
        try:
            await consumer.start()
            consumer.assign(await partitions_of(kafka, topics))
            async for message in consumer:
                yield message
        finally:
            await stop_briefly(consumer.stop)
