"""How many threads this process can really keep busy."""

import os
from pathlib import Path


def usable_cpus(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """llama.cpp's threads wait for each other at every step, so one thread too many slows all of them."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        # A container sees all of the host's CPUs, whatever its quota.
        quota, period = map(int, quota_file.read_text().split())
    except (OSError, ValueError):  # No cgroup, or the quota is "max".
        return cpus
    return max(1, min(cpus, quota // period))
