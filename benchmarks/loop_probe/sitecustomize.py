"""With this folder on PYTHONPATH, a worker prints how long its event loop was held, whenever that is over 5 ms."""

import time

import uvloop

_TICK_SECONDS = 0.001
_new_event_loop = uvloop.new_event_loop


def _probed_loop():
    loop = _new_event_loop()

    def tick(last):
        if (held := (now := time.perf_counter()) - last - _TICK_SECONDS) > 0.005:
            print(f"held for {1000 * held:.0f} ms", flush=True)
        loop.call_later(_TICK_SECONDS, tick, now)

    loop.call_soon(tick, time.perf_counter())
    return loop


uvloop.new_event_loop = _probed_loop
