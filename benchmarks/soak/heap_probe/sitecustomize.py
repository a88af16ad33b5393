"""With this folder on PYTHONPATH, a worker prints what each full garbage collection leaves, so that a leak shows."""

import gc
import os
import sys


def _report(phase, info):
    if phase == "stop" and info["generation"] == 2 and gc.get_freeze_count():  # the freeze ends a worker's start-up
        os.write(1, b"blocks left: %d\n" % sys.getallocatedblocks())  # `print` may be what the collection interrupted


gc.callbacks.append(_report)
