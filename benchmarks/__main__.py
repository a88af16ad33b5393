"""`make bench`, or some of its measures: make bench MEASURES='cpu memory'"""

import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.measures import MEASURES
from tests.support.servers import KafkaServer

chosen = sys.argv[1:] or [*MEASURES]
if unknown := set(chosen) - MEASURES.keys():
    sys.exit(f"Unknown measure {min(unknown)}. Choose from: {' '.join(MEASURES)}")

print(f"{os.cpu_count()} cores, Python {platform.python_version()}. The provider is simulated; all else is real.")
unfinished = 0
with tempfile.TemporaryDirectory() as folder, KafkaServer(Path(folder)) as kafka:
    for name in chosen:
        print(f"\n{MEASURES[name].__doc__}", flush=True)
        try:
            for contender, line in MEASURES[name](kafka):
                print(f"  {contender:14} {line}", flush=True)
        except AssertionError as error:  # a contender is stuck or has crashed, which need not spoil the other measures
            print(f"  not finished: {error}", flush=True)
            unfinished += 1
sys.exit(unfinished)
