"""Whether a study vouches for a judge today."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from evalkit._judges import Identity
from evalkit._ledger import Ledger
from evalkit._scales import PASS_FAIL, Point, Scale
from evalkit._study.calibration.judge_result import JudgeResult, PostHoc
from evalkit._study.calibration.result import Calibration, CriterionResult
from evalkit._study.calibration.rows import Row, read_rows
from evalkit._study.calibration.rules import Assessment, Check, Outcome, Reason
from evalkit._study.items import Item, read_items
from evalkit._study.study import Study
from evalkit._study.thresholds import Thresholds
from evalkit._values.errors import DamagedEvidenceError
from evalkit._workspace import Workspace
from evalkit.stats._crosstab import Crosstab


class Rank(StrEnum):
    GRADUATED = "graduated"
    NOT_GRADUATED = "not_graduated"
    UNDECIDED = "undecided"
    REVOKED = "revoked"
    UNCALIBRATED = "uncalibrated"


class Standing(NamedTuple):
    """`checked_at` is when the judge gave its oldest verdict, or since then passed a full recheck."""

    rank: Rank
    calibration: Calibration | None = None
    judge: JudgeResult | None = None
    revoked_by: str | None = None
    criterion: CriterionResult | None = None
    checked_at: datetime | None = None
    criterion_name: str | None = None

    @property
    def scale(self) -> Scale:
        return self.criterion.its_scale if self.criterion else PASS_FAIL

    @property
    def drawn(self) -> bool:
        """Whether the items were drawn from a pool, and so have weights."""
        return bool(self.criterion and self.criterion.pool)


class _Entry(NamedTuple):
    calibration: Calibration
    name: str | None
    part: CriterionResult
    judge: JudgeResult


def standing(ledger: Ledger, study: str, identity: Identity, criterion: str | None = None) -> Standing:
    """From the identity's latest calibration on the criterion that is not void.

    After a merge there may be several, none of which saw the others. The worst counts, or the merge
    would be a second roll of the dice. A recheck can take a standing away, and never gives one.
    """
    calibrations = ledger.all(Calibration, study)
    entries = [
        _Entry(calibration, name, part, judge)
        for calibration in calibrations
        for name, part in calibration.by_criterion.items()
        if name == criterion or (criterion is None and len(calibration.by_criterion) == 1)
        for judge in part.judges.values()
        if judge.outcome is not Outcome.VOID
    ]
    own = [entry for entry in entries if entry.judge.identity == identity]
    measured = {entry.calibration.id: entry for entry in own if not entry.calibration.is_recheck}
    if not measured:
        return Standing(Rank.UNCALIBRATED)
    given = min(entry.judge.verdicts_from or entry.calibration.at for entry in measured.values())
    checked_at = max([given, *(entry.calibration.at for entry in own if entry.judge.recheck)])
    drift = next((calibration.id for calibration in calibrations if calibration.found_drift(identity)), None)
    standings = []
    for head in ledger.heads(entry.calibration for entry in measured.values()):
        _, name, part, judge = measured[head.id]
        if judge.decided_in:  # Its claim is about the items that decided it.
            part = ledger.read(Calibration, judge.decided_in).by_criterion[name]
        if judge.free_look and _spent_elsewhere(ledger, own[0].calibration, identity, entries):
            marks = (*judge.post_hoc_reasons, PostHoc.IDENTITY_NOT_REGISTERED)
            judge = judge.model_copy(update={"post_hoc": True, "post_hoc_reasons": marks})
        revoked_by = drift or (
            head.id if head.outcome is Outcome.STOP_THE_LINE else line_stopped(ledger, head)
        )
        rank = Rank.REVOKED if revoked_by else Rank(judge.outcome.value)
        standings.append(Standing(rank, head, judge, revoked_by, part, checked_at, name))
    return min(
        standings, key=lambda one: (one.rank is Rank.GRADUATED, not (one.judge and one.judge.post_hoc))
    )


def _spent_elsewhere(ledger: Ledger, first: Calibration, identity: Identity, entries: list[_Entry]) -> bool:
    """Whether another branch put another identity before the hold-out, unaware of this one."""
    return any(
        other.judge.identity != identity
        and other.calibration.id != first.id
        and not ledger.saw(other.calibration.id, first.id)
        and not ledger.saw(first.id, other.calibration.id)
        for other in entries
    )


def line_stopped(ledger: Ledger, calibration: Calibration) -> str | None:
    """A calibration of any study, unseen by this one, that found gold and the same verifier at odds."""
    verifiers = {part.verifier.name for part in calibration.by_criterion.values() if part.verifier}
    for other in ledger.newest_first(Calibration) if verifiers else ():
        parts = other.by_criterion.values()
        stopped = {p.verifier.name for p in parts if p.verifier and p.outcome is Outcome.STOP_THE_LINE}
        if stopped & verifiers and other.id != calibration.id and not ledger.saw(calibration.id, other.id):
            return other.id
    return None


def graded_rows(ledger: Ledger, found: Standing) -> list[tuple[Row, Point | None]]:
    """The items behind a standing, each with the judge's verdict. None is a tolerated fault."""
    if not (found.calibration and found.judge and found.judge.is_decided):
        return []
    record = ledger.read(Calibration, found.judge.decided_in or found.calibration.id)
    criterion = found.criterion_name
    judges = record.by_criterion[criterion].judges
    name = next(name for name, judge in judges.items() if judge.identity == found.judge.identity)
    return [
        (row, row.verdict(name).point) for row in read_rows(ledger, record.id) if row.criterion == criterion
    ]


def graded_items(ledger: Ledger, found: Standing) -> list[tuple[Item, Point, Point | None]]:
    """The items behind a standing, as they were calibrated on, with gold and the judge's verdict."""
    if not (rows := graded_rows(ledger, found)) or not found.calibration:
        return []
    items = read_items(ledger.workspace.labels(found.calibration.study))
    for row, _ in rows:
        if row.task_id not in items or row.view not in (None, items[row.task_id].digest()):
            raise DamagedEvidenceError(
                f"labels/{found.calibration.study}/pack.jsonl no longer holds the items of "
                f"{found.calibration.id}. Restore the file from git."
            )
    return [(items[row.task_id], row.gold, point) for row, point in rows]


def scale_in(workspace: Workspace, study: str, criterion: str | None) -> Scale | None:
    """As the study's protocol has it. None if there is no such study yet."""
    if study not in workspace.studies():
        return None
    return Study(workspace, study).written_protocol.criterion(criterion).scale


def shortfalls(ledger: Ledger, found: Standing, min_rating: Point | None) -> list[Check]:
    """The pass/fail floors that a graded judge misses when its ratings are cut at `min_rating`."""
    if min_rating is None or not (found.judge and found.judge.is_decided):
        return []
    table, floors = cut(ledger, found, min_rating), Thresholds()
    if table.gold_has_one_class:
        # Then nothing shows that the judge can tell the two sides of the cut apart.
        fields = {"estimate": table.kappa, "threshold": floors.kappa, "passed": False, "settled": False}
        return [Check.model_validate(fields | {"reason": Reason.SINGLE_CLASS_GOLD, "statistic": "kappa"})]
    return [check for check in Assessment(table, {}, floors).checks if not check.passed]


def cut(ledger: Ledger, found: Standing, min_rating: Point | None = None) -> Crosstab:
    """The calibration's table as pass and fail, where a rating from `min_rating` up passes."""
    scale, rows = found.scale, graded_rows(ledger, found)
    least = scale.code(True if min_rating is None else min_rating)
    return PASS_FAIL.crosstab(
        [scale.code(row.gold) >= least for row, _ in rows],
        [None if point is None else scale.code(point) >= least for _, point in rows],
        clusters=[row.cluster for row, _ in rows] if any(row.cluster for row, _ in rows) else None,
        weights=[row.weight or 1 for row, _ in rows],
    )
