"""The job as every rival does it: streamproc's own request, one call for each record, no cache and no checks."""

import json
import os

SETTINGS = json.loads(os.environ["JOB"])
CLIENT = {"base_url": SETTINGS["base_url"], "api_key": "simulated"}


def request_for(record):
    user = {"role": "user", "content": f"Source record:\n{json.dumps(record, separators=(',', ':'))}"}
    return SETTINGS["request"] | {"messages": [SETTINGS["request"]["messages"][0], user]}


def result_of(completion):
    return json.loads(completion.choices[0].message.content)
