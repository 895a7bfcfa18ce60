"""Watching the processes that a test started."""

import contextlib
import time

import psutil


def ends(process, seconds=30):
    """Whether it ends in time. An orphan that has ended stays listed until the system collects it."""
    deadline = time.monotonic() + seconds
    with contextlib.suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    return True
