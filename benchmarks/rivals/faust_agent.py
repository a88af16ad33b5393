"""A stock Faust agent. Its user guide advises `concurrency` for agents that wait on the network."""

import faust
import openai
from job import CLIENT, SETTINGS, request_for, result_of

app = faust.App(
    SETTINGS["group"],
    broker=f"kafka://{SETTINGS['brokers']}",
    broker_session_timeout=SETTINGS["session_seconds"],
    broker_heartbeat_interval=1,
    topic_partitions=SETTINGS["partitions"],
)
source, output = app.topic(SETTINGS["source"], key_type=bytes), app.topic(SETTINGS["output"], key_type=bytes)
client = openai.AsyncOpenAI(**CLIENT)


@app.agent(source, concurrency=SETTINGS["concurrency"])
async def extract(stream):
    async for key, record in stream.items():
        try:
            completion = await client.chat.completions.create(**request_for(record))
        except openai.RateLimitError:  # after the SDK's own retries
            continue
        await output.send(key=key, value=result_of(completion))


app.main()
