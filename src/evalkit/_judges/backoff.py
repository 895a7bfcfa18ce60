"""Waiting before another attempt."""

import re
import time
from collections.abc import Mapping
from threading import Event, Lock

LONGEST_WAIT = 120
# Providers count requests and tokens by the minute.
_PATIENCE = 60


def backoff(failures: int) -> float:
    return float(min(0.5 * 2**failures, 8))


def asked_wait(headers: Mapping[str, str]) -> float:
    """In seconds. Retry-After may also be a date (RFC 9110, section 10.2.3)."""
    from email.utils import mktime_tz, parsedate_tz

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    date = parsedate_tz(headers.get("retry-after"))
    return max(mktime_tz(date) - time.time(), 0) if date else 0


class RateLimit:
    """Pauses that all workers take together, until a minute of them has brought no answer."""

    def __init__(self, left: Event, retries: int) -> None:
        self._left, self._retries = left, retries
        self._pausing = Lock()
        self._pauses = 0
        self._in_a_row: list[float] = []

    def turn(self) -> int:
        """Waits for a pause to end, and tells how many there have been."""
        with self._pausing:
            return self._pauses

    def lifted(self) -> None:
        self._in_a_row = []

    def pause(self, turn: int, asked: float) -> bool:
        """Whether to try again, after a call that began at `turn` met the limit."""
        with self._pausing:
            if turn == self._pauses:  # Otherwise another worker has paused for it.
                earlier = self._in_a_row
                if not self._retries or (sum(earlier) >= _PATIENCE and len(earlier) >= self._retries):
                    return False
                usual = backoff(len(earlier))
                earlier.append(max(asked, usual))
                self._left.wait(asked or usual)
                self._pauses += 1
        return True
