"""The Faust app: one agent on the input topic, and the window table."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import faust
from faust.types import Message

from streamproc.config.pipeline import Pipeline
from streamproc.stream.internals.faust_transport import TablesWithoutRecovery
from streamproc.stream.workload import MOST_RECORDS_HELD


def new_app(pipeline: Pipeline, scratch: Path) -> faust.App:
    return faust.App(
        pipeline.kafka_names.group,
        store="memory://",
        datadir=scratch,
        TableManager=TablesWithoutRecovery,
        topic_allow_declare=False,  # `create_missing_topics` does it, and takes existing ones as they are
        topic_disable_leader=True,
        stream_buffer_maxsize=10 * MOST_RECORDS_HELD,  # `Workload` holds back the fetcher long before
        stream_wait_empty=False,
        web_enabled=False,  # it would listen on all interfaces, and expose the table
    )


def add_extracting_agent(
    app: faust.App, pipeline: Pipeline, accept: Callable[[Message], None], fail: Callable[[BaseException], None]
) -> None:
    # Raw bytes, because Faust drops what it cannot decode. No acks, because `Progress` decides what is committed.
    source = app.topic(
        pipeline.kafka_names.input, key_serializer="raw", value_serializer="raw", allow_empty=True, acks=False
    )

    async def extract(stream: faust.StreamT[bytes]) -> None:
        try:
            async for event in cast("faust.Stream[bytes]", stream).noack().events():
                accept(event.message)
        except Exception as error:  # Faust would restart the agent, without the record that it held
            fail(error)

    app.agent(source)(extract)
