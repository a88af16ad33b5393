"""Quix Streams. It handles one record at a time, and scales by running a process for each partition."""

import openai
from job import CLIENT, SETTINGS, request_for, result_of
from quixstreams import Application

client = openai.OpenAI(**CLIENT)
app = Application(
    SETTINGS["brokers"],
    consumer_group=SETTINGS["group"],
    auto_offset_reset="earliest",
    consumer_extra_config={"session.timeout.ms": SETTINGS["session_seconds"] * 1000, "heartbeat.interval.ms": 1000},
    on_processing_error=lambda error, *_: isinstance(error, openai.RateLimitError),  # after the SDK's own retries
)
records = app.dataframe(app.topic(SETTINGS["source"]))
results = records.apply(lambda record: result_of(client.chat.completions.create(**request_for(record))))
results.to_topic(app.topic(SETTINGS["output"]))
app.run()
