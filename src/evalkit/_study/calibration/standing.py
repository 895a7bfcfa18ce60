"""Whether a study vouches for a judge today."""

from enum import StrEnum
from typing import NamedTuple

from evalkit._judges import Identity
from evalkit._ledger import Ledger
from evalkit._study.calibration.result import Calibration, JudgeResult
from evalkit._study.calibration.rules import Outcome


class Rank(StrEnum):
    GRADUATED = "graduated"
    NOT_GRADUATED = "not_graduated"
    REVOKED = "revoked"
    UNCALIBRATED = "uncalibrated"


class Standing(NamedTuple):
    rank: Rank
    calibration: Calibration | None = None
    judge: JudgeResult | None = None
    revoked_by: str | None = None


def standing(ledger: Ledger, study: str, identity: Identity) -> Standing:
    """From the identity's latest calibration in the study that is not void.

    One made on another branch, which the latest never saw, must have graduated it too: otherwise
    a merge would be a second roll of the dice. Calibrating again takes both into account.
    """
    found = [
        (calibration, judge)
        for calibration in ledger.newest_first(Calibration, study)
        for judge in calibration.judges.values()
        if judge.identity == identity and judge.outcome is not Outcome.VOID
    ]
    standings = []
    for calibration, judge in found:
        if calibration.id not in found[0][0].parents:
            stop = _line_stopped(ledger, calibration)
            standings.append(
                Standing(Rank.REVOKED if stop else Rank(judge.outcome.value), calibration, judge, stop)
            )
    against = [one for one in standings if one.rank is not Rank.GRADUATED]
    return (against or standings or [Standing(Rank.UNCALIBRATED)])[0]


def _line_stopped(ledger: Ledger, calibration: Calibration) -> str | None:
    """This or a later calibration, of any study, that found gold and the same verifier at odds."""
    if calibration.verifier is None:
        return None
    for record in (record for record in ledger.ids(Calibration) if record >= calibration.id):
        later = ledger.read(Calibration, record)
        stopped = later.outcome is Outcome.STOP_THE_LINE
        if stopped and later.verifier and later.verifier.name == calibration.verifier.name:
            return record
    return None
