"""Each private part of aiokafka that the group relies on."""

import asyncio

import pytest
from aiokafka import errors
from aiokafka.protocol.commit import OffsetFetchRequest, OffsetFetchResponse_v3
from confluent_kafka import Consumer

from streamproc import load_pipeline
from streamproc.stream.internals.group import Group
from streamproc.stream.offsets import Position


class Assignments(asyncio.Queue):
    assigned = asyncio.Queue.put

    async def revoked(self):
        pass


@pytest.fixture
async def group(project, topics):
    group, assignments = Group(load_pipeline(project.configure(kafka=topics.settings))), Assignments()
    await group.start()
    group.join(assignments)
    assert await assignments.get() == {0, 1, 2, 3}
    yield group
    await group.stop()


async def test_a_commit_keeps_its_lineage_also_at_offset_0(group):
    await group.commit({0: Position(0, "abc"), 1: Position(7, "def")})
    assert await group.committed(range(4)) == {0: Position(0, "abc"), 1: Position(7, "def")}


@pytest.mark.parametrize("error", [errors.GroupLoadInProgressError, errors.NotCoordinatorForGroupError])
async def test_a_coordinator_that_is_loading_or_has_moved_does_not_mean_no_commits(group, monkeypatch, error):
    """One small broker loads too quickly to be caught at it, so its answer is replaced."""
    coordinator = group._consumer._coordinator
    send = coordinator._send_req

    async def refusing(request):
        if isinstance(request, OffsetFetchRequest):
            return OffsetFetchResponse_v3(throttle_time_ms=0, topics=[], error_code=error.errno)
        return await send(request)

    await group.commit({0: Position(7, "abc")})
    with monkeypatch.context() as patch:
        patch.setattr(coordinator, "_send_req", refusing)
        with pytest.raises(error):
            await group.committed([0])
    assert await group.committed([0]) == {0: Position(7, "abc")}


async def test_a_worker_that_the_group_has_dropped_cannot_commit(group, topics):
    await group._consumer._coordinator._maybe_leave_group()
    with pytest.raises(errors.UnknownMemberIdError):
        await group.commit({0: Position(5, "abc")})
    assert topics.committed() == {}


async def test_a_commit_to_a_deleted_topic_fails_instead_of_waiting_for_its_successor(group, topics):
    topics.delete(topics.source_topic)
    with pytest.raises(errors.UnknownTopicOrPartitionError):
        await asyncio.wait_for(group.commit({0: Position(5, "abc")}), 20)


def test_a_fatal_error_of_the_coordinator_ends_the_worker_instead_of_parking_it(project, provider, topics):
    strategy = {"group.id": topics.group, "partition.assignment.strategy": "cooperative-sticky"}
    stranger = Consumer(topics.client_config | strategy)
    try:
        stranger.subscribe([topics.source_topic])
        while not stranger.assignment():
            stranger.poll(0.1)
        project.configure(provider, kafka=topics.settings)
        assert "InconsistentGroupProtocol" in project.cli("worker", project.path, "--metrics-port", 0, expect=3).stderr
    finally:
        stranger.close()
