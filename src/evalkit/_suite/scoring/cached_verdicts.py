"""Which of a judge's cached verdicts are trusted, once it has been seen to drift.

What gates found is noted in the cache itself: CI keeps that and throws its records away, and a drift
is the judge's, whichever suite found it.
"""

from datetime import UTC, datetime

from evalkit._judges import Identity, Verdict
from evalkit._judges.cache import Cache
from evalkit._judges.verdict import Answer
from evalkit._ledger import Ledger
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.standing import Standing
from evalkit._study.drift import Drift

_STEADY, _DRIFTED = "seen steady", "seen drifted"


class CachedVerdicts:
    def __init__(self, ledger: Ledger, identity: Identity, standing: Standing) -> None:
        self._ledger, self._identity, self._standing = ledger, identity, standing
        self._cache = Cache(ledger.workspace.cache, identity)

    def note(self, drift: Drift) -> None:
        """Drop what it answered since it was last steady, and again what it answered until it recovered."""
        if not (drift.drifted or drift.steady):
            return
        since = self._seen(_DRIFTED)
        if drift.drifted:
            since = since or self._seen(_STEADY) or self._calibrated()
        if since:
            self._cache.forget(since)
        self._cache.write(_DRIFTED if drift.drifted else _STEADY, Answer(Verdict.of(drift.steady)))

    def trusted_since(self) -> datetime | None:
        """Older verdicts count for nothing. It is now, while the judge has not been seen to recover."""
        if self._seen(_DRIFTED):
            return datetime.now(UTC)
        rechecks = [one.at for one in self._ledger.all(Calibration) if one.found_drift(self._identity)]
        return max(*rechecks, self._calibrated() or rechecks[0]) if rechecks else None

    def _calibrated(self) -> datetime | None:
        found = self._standing
        return max(found.calibration.at, found.checked_at) if found.calibration and found.checked_at else None

    def _seen(self, state: str) -> datetime | None:
        answer = self._cache.read([state]).get(state)
        return answer.verdict.at if answer else None
