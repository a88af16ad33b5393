"""Membership of the consumer group: fetching, positions and commits."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.structs import OffsetAndMetadata

from streamproc.config.pipeline import Pipeline
from streamproc.errors import ServiceError
from streamproc.stream.cluster import client_settings
from streamproc.stream.offsets import Position

_RECORDS_PER_FETCH = 64
_FETCH_BYTES_PER_PARTITION = 256 << 10
_FETCH_BYTES = 8 << 20
_COORDINATOR_GONE = (errors.NotCoordinatorForGroupError, errors.GroupCoordinatorNotAvailableError)


class Listener(Protocol):
    async def assigned(self, partitions: set[int]) -> None: ...

    async def revoked(self) -> None: ...


class Group:
    def __init__(self, pipeline: Pipeline) -> None:
        kafka, names = pipeline.require_kafka(), pipeline.kafka_names
        session_ms = int(kafka.session_timeout_seconds * 1000)
        rebalance_ms = max(session_ms, 20_000)
        self.topic = names.input
        self._consumer = AIOKafkaConsumer(
            **client_settings(kafka) | {"request_timeout_ms": rebalance_ms + 5000},  # a join waits for the slowest
            group_id=names.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 6),
            rebalance_timeout_ms=rebalance_ms,
            max_poll_interval_ms=2**31 - 1,  # a paused worker does not fetch, and must stay in its group
            metadata_max_age_ms=5000,
            max_partition_fetch_bytes=_FETCH_BYTES_PER_PARTITION,
            fetch_max_bytes=_FETCH_BYTES,
        )

    async def start(self) -> None:
        await self._consumer.start()

    async def stop(self) -> None:
        await self._consumer.stop()

    def join(self, listener: Listener) -> None:
        self._consumer.subscribe([self.topic], listener=_Adapter(listener))

    def raise_pending_error(self) -> None:
        """After an error the coordinator does nothing more until someone has collected it."""
        self._consumer._coordinator.check_errors()

    async def committed(self, partitions: Iterable[int]) -> dict[int, Position]:
        """Leaves out only those partitions that surely have no commit.

        aiokafka drops the metadata, and reads the error of a coordinator that is loading or has moved as "no commits".
        That would send the group back to offset 0.
        """
        coordinator = self._consumer._coordinator
        await coordinator.ensure_coordinator_known()
        response = await coordinator._send_req(OffsetFetchRequest(coordinator.group_id, [(self.topic, [*partitions])]))
        answers = [answer for _, of_topic in response.topics for answer in of_topic]
        for code in (getattr(response, "error_code", 0), *(answer[-1] for answer in answers)):
            if (error := errors.for_code(code)) in _COORDINATOR_GONE:
                coordinator.coordinator_dead()
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error
        return {number: Position.from_commit(offset, text) for number, offset, text, _ in answers if offset >= 0}

    async def commit(self, positions: Mapping[int, Position]) -> None:
        """One attempt. aiokafka's public method retries until a deleted topic is back, and commits to that."""
        coordinator = self._consumer._coordinator
        await coordinator.ensure_coordinator_known()
        if coordinator.generation < 0:  # the broker would accept that of an outsider while the group is empty
            raise errors.UnknownMemberIdError
        offsets = {self._tp(partition): OffsetAndMetadata(p.offset, p.metadata) for partition, p in positions.items()}
        await coordinator._do_commit_offsets(None, offsets)

    def seek(self, partition: int, offset: int) -> None:
        self._consumer.seek(self._tp(partition), offset)

    async def fetch(self, partitions: list[int], seconds: float) -> list[Any]:
        assert partitions, "aiokafka reads no partitions as all partitions"
        try:
            batches = await self._consumer.getmany(
                *map(self._tp, partitions), timeout_ms=seconds * 1000, max_records=_RECORDS_PER_FETCH
            )
        except UnicodeDecodeError:
            offsets = {partition: self.position(partition) for partition in partitions}
            raise ServiceError(
                f"{self.topic} has a header name that is not UTF-8, which Kafka's protocol forbids. It follows one of "
                f"these offsets by partition: {offsets}. Mend its producer, and move the group's offset past it"
            ) from None
        return [record for batch in batches.values() for record in batch]

    def position(self, partition: int) -> int | None:
        """Without waiting, so that no record can be fetched between a fetch and this answer."""
        assignment = self._consumer._subscription.subscription.assignment
        state = assignment.state_value(self._tp(partition)) if assignment else None
        return state.position if state and state.has_valid_position else None

    async def end_offsets(self, partitions: Iterable[int]) -> dict[int, int]:
        """Asked for, since those that come with fetches go stale while the worker is paused."""
        found = await self._consumer.end_offsets([*map(self._tp, partitions)])
        return {tp.partition: offset for tp, offset in found.items()}

    def _tp(self, partition: int) -> Any:
        return TopicPartition(self.topic, partition)


class _Adapter(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    async def on_partitions_revoked(self, revoked: object) -> None:
        await self._listener.revoked()

    async def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        await self._listener.assigned({tp.partition for tp in assigned})
