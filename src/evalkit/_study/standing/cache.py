"""Which of a judge's cached verdicts may be used, once it has been seen to drift. Every command asks here.

What gates found is noted in the cache itself: CI keeps that and throws its records away, and a drift
is the judge's, whichever suite found it.
"""

from datetime import UTC, datetime

from evalkit._judges import Identity, Verdict
from evalkit._judges.cache import Cache
from evalkit._judges.verdict import Answer
from evalkit._ledger import Ledger
from evalkit._study.calibration.history import entries
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.rules import Outcome
from evalkit._study.drift import Drift

_STEADY, _DRIFTED = "seen steady", "seen drifted"


def trusted_since(ledger: Ledger, identity: Identity) -> datetime | None:
    """Older verdicts count for nothing. It is now, while the judge has not been seen to recover."""
    if _seen(Cache(ledger.workspace.cache, identity), _DRIFTED):
        return datetime.now(UTC)
    own = entries(ledger.all(Calibration), identity)
    if not (drifts := [entry.record.at for entry in own if entry.drifted]):
        return None
    passed = (e.record.at for e in own if e.judge.outcome is Outcome.GRADUATED and e.record.at > max(drifts))
    return min(passed, default=max(drifts))


def note_drift(ledger: Ledger, identity: Identity, drift: Drift, calibrated_at: datetime) -> None:
    """Drop what it answered since it was last steady, and again what it answered until it recovered."""
    if not (drift.drifted or drift.steady):
        return
    cache = Cache(ledger.workspace.cache, identity)
    since = _seen(cache, _DRIFTED)
    if drift.drifted:
        since = since or _seen(cache, _STEADY) or calibrated_at
    if since:
        cache.forget(since)
    cache.write(_DRIFTED if drift.drifted else _STEADY, Answer(Verdict.of(drift.steady)))


def _seen(cache: Cache, state: str) -> datetime | None:
    answer = cache.read([state]).get(state)
    return answer.verdict.at if answer else None
