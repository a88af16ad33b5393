"""Membership of the consumer group: fetching, positions and commits."""

from collections.abc import Collection, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.structs import OffsetAndMetadata

from streamproc.errors import ServiceError
from streamproc.stream.cluster import client_settings, poll
from streamproc.stream.offsets import Commit
from streamproc.stream.settings import StreamSettings

Partitions = Collection[TopicPartition]

_FETCH_BYTES_PER_PARTITION = 256 << 10
_FETCH_BYTES = 8 << 20
_METADATA_SECONDS = 5
_COORDINATOR_GONE = (errors.NotCoordinatorForGroupError, errors.GroupCoordinatorNotAvailableError)


class GroupConsumer:
    def __init__(self, settings: StreamSettings) -> None:
        kafka, names = settings.kafka, settings.names
        session_ms = int(kafka.session_timeout_seconds * 1000)
        rebalance_ms = max(session_ms, 20_000)
        self.label = names.input_label
        self.metadata_seconds = kafka.metadata_max_age_seconds or _METADATA_SECONDS
        timing = {
            # A join waits for the slowest member.
            "request_timeout_ms": max(rebalance_ms + 5000, int(1000 * kafka.request_timeout_seconds)),
            "metadata_max_age_ms": int(1000 * self.metadata_seconds),
        }
        self._consumer = AIOKafkaConsumer(
            **client_settings(kafka) | timing,
            group_id=names.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 6),
            rebalance_timeout_ms=rebalance_ms,
            max_poll_interval_ms=2**31 - 1,  # a paused worker does not fetch, and must stay in its group
            max_partition_fetch_bytes=_FETCH_BYTES_PER_PARTITION,
            fetch_max_bytes=_FETCH_BYTES,
        )

    async def start(self) -> None:
        await self._consumer.start()

    async def stop(self) -> None:
        await self._consumer.stop()

    async def topics(self) -> set[str]:
        return set(await self._consumer.topics())

    def subscribe(self, topics: Collection[str], listener: ConsumerRebalanceListener) -> None:
        self._consumer.subscribe([*topics], listener=listener)

    def raise_fatal_error(self) -> None:
        """After an error the coordinator does nothing more until someone has collected it."""
        try:
            self._consumer._coordinator.check_errors()
        except errors.KafkaError as error:
            if not error.retriable:
                raise

    async def committed(self, partitions: Partitions) -> dict[TopicPartition, Commit]:
        """Leaves out only those partitions that surely have no commit.

        aiokafka drops the metadata, and reads the error of a coordinator that is loading or has moved as "no commits".
        That would send the group back to offset 0.
        """
        coordinator = self._consumer._coordinator
        await coordinator.ensure_coordinator_known()
        topics = {tp.topic for tp in partitions}
        asked = [(topic, [tp.partition for tp in partitions if tp.topic == topic]) for topic in topics]
        response = await coordinator._send_req(OffsetFetchRequest(coordinator.group_id, asked))
        answers = [(TopicPartition(topic, number), *rest) for topic, rows in response.topics for number, *rest in rows]
        for code in (getattr(response, "error_code", 0), *(answer[-1] for answer in answers)):
            if (error := errors.for_code(code)) in _COORDINATOR_GONE:
                coordinator.coordinator_dead()
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error
        return {tp: Commit.parse(offset, text) for tp, offset, text, _ in answers if offset >= 0}

    async def commit(self, commits: Mapping[TopicPartition, Commit]) -> None:
        """One attempt. aiokafka's public method retries until a deleted topic is back, and commits to that."""
        coordinator = self._consumer._coordinator
        await coordinator.ensure_coordinator_known()
        if coordinator.generation < 0:  # while the group is empty, the broker would accept a commit from a non-member
            raise errors.UnknownMemberIdError
        offsets = {tp: OffsetAndMetadata(commit.offset, commit.metadata) for tp, commit in commits.items()}
        await coordinator._do_commit_offsets(None, offsets)

    def seek(self, tp: TopicPartition, offset: int) -> None:
        if self._state(tp):  # else the subscription has just changed, and all partitions are about to be revoked
            self._consumer.seek(tp, offset)

    async def fetch(self, partitions: list[TopicPartition], seconds: float, max_records: int) -> list[Any]:
        assert partitions, "aiokafka reads no partitions as all partitions"
        try:
            return await poll(self._consumer, partitions, seconds, max_records)
        except UnicodeDecodeError:
            offsets = ", ".join(f"{tp.topic}-{tp.partition} at {self.position(tp)}" for tp in partitions)
            raise ServiceError(
                "The input has a header name that is not UTF-8, which Kafka's protocol forbids. It follows one of "
                f"these offsets: {offsets}. Mend its producer, and move the group's offset past it"
            ) from None

    def position(self, tp: TopicPartition) -> int | None:
        """Without waiting, so that no record can be fetched between a fetch and this answer."""
        state = self._state(tp)
        return state.position if state and state.has_valid_position else None

    async def end_offsets(self, partitions: Partitions) -> dict[TopicPartition, int]:
        """Asks the broker, since the high-water marks of fetches go stale while the worker is paused."""
        return dict(await self._consumer.end_offsets([*partitions]))

    def _state(self, tp: TopicPartition) -> Any:
        assignment = self._consumer._subscription.subscription.assignment
        return assignment.state_value(tp) if assignment else None
