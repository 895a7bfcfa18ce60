"""What a calibration found."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import computed_field

from evalkit._ledger import Ledger, Recorded
from evalkit._rendering.result import EvalResult, TableResult
from evalkit._scales import Scale, WrittenScale, scale_of
from evalkit._study.calibration.judge_result import JudgeResult, Role
from evalkit._study.calibration.rows import Row, read_rows
from evalkit._study.calibration.rules import Check, Outcome, Reason
from evalkit._study.items import Abandoned, Item, read_items
from evalkit._study.measure import Miss
from evalkit._study.thresholds import Thresholds
from evalkit._study.true_rates import Pool
from evalkit._values.errors import BadInputError
from evalkit._values.frozen import Frozen
from evalkit._workspace import Workspace
from evalkit.stats import Estimate
from evalkit.stats._ceiling import Ceiling
from evalkit.stats._estimate import reaches

if TYPE_CHECKING:
    import pandas as pd

# A record's data file, beside its rows and the digests of its items.
LABEL_IDS = "labels.json"


class Gold(Frozen):
    """`audited` counts the items that a person stands behind, and `counts` those at each point."""

    kind: Literal["human", "ai"]
    n: int
    passes: int | None
    counts: dict[str, int] = {}
    audited: int
    excluded: int
    spot_check: Estimate | None
    claim: str

    def audited_by(self, audited: int, n: int, thresholds: Thresholds) -> "Gold":
        """With the kind and the claim of `n` items, of which a person stands behind `audited`."""
        if audited == n:
            claim = f"human-validated: a person stands behind each of the {n:,} items"
        else:
            claim = f"validated against AI-annotator gold; a person audited {audited:,} of {n:,} items"
        if thresholds.ungated:
            claim += f"; {thresholds.ungated} reported but not gated on"
        return self.model_copy(
            update={"kind": "human" if audited == n else "ai", "audited": audited, "claim": claim}
        )


class VerifierResult(Frozen):
    name: str
    kappa: Estimate
    check: Check
    wrong: tuple[Miss, ...] = ()


class AnnotatorPair(Frozen):
    pair: tuple[str, str]
    kappa: Estimate


class Split(Frozen):
    dev: int
    holdout: int


class Amendment(Frozen):
    at: datetime
    reason: str
    changes: tuple[str, ...]


class Provenance(Frozen):
    """`readers` rises when a release corrects how files are read.

    `evidence` is a hash of the study's files. While it holds, gold is as this calibration found it.
    """

    registration: str
    registered_at: datetime
    protocol_sha256: str
    amendments: tuple[Amendment, ...]
    annotators: dict[str, str]
    versions: dict[str, str]
    readers: int = 1
    evidence: str | None = None
    withdrawn: dict[str, str] = {}


class CriterionResult(Frozen):
    """The judges of one criterion, against its gold.

    `registered_thresholds` is set if `thresholds` were raised for this calibration.
    """

    question: str
    scale: WrittenScale = "pass_fail"
    ordered: bool | None = None
    tolerance: int = 0
    outcome: Outcome
    reasons: tuple[Reason, ...] = ()
    details: tuple[str, ...] = ()
    gold: Gold | None = None
    verifier: VerifierResult | None = None
    annotators: tuple[AnnotatorPair, ...] = ()
    ceiling: Ceiling | None = None
    pool: Pool | None = None
    limitations: tuple[str, ...] = ()
    judges: dict[str, JudgeResult]
    thresholds: Thresholds
    registered_thresholds: Thresholds | None = None

    @property
    def its_scale(self) -> Scale:
        return scale_of(self.scale, self.tolerance, self.ordered)

    def thresholds_of(self, judge: JudgeResult) -> Thresholds:
        return judge.terms.thresholds if judge.terms and not self.registered_thresholds else self.thresholds

    @property
    def shows_statistics(self) -> bool:
        return self.outcome is Outcome.STOP_THE_LINE or any(j.is_decided for j in self.judges.values())

    @property
    def leader(self) -> tuple[str, JudgeResult]:
        """A judge that graduated if any did, with the highest α."""
        return max(self.judges.items(), key=lambda entry: _merit(entry[1]))

    @property
    def foremost(self) -> list[tuple[str, JudgeResult]]:
        """The judge that the outcome is owed to, then any that was revoked, then the rest, the best first."""
        ranked = sorted(self.judges.items(), key=lambda entry: _merit(entry[1]), reverse=True)
        first, *rest = sorted(
            ranked, key=lambda entry: (entry[1].outcome is not self.outcome, entry[1].role is Role.INFORMED)
        )
        return [first, *sorted(rest, key=lambda entry: not entry[1].was_revoked)]

    @property
    def stopped_the_line(self) -> bool:
        """Whether it was this criterion that stopped the line, which then stops for all."""
        return bool(self.verifier and not self.verifier.check.passed)

    @property
    def people_are_the_limit(self) -> bool:
        """The people miss a threshold among themselves, and so did the judge that was to be decided."""
        judge, people, needed = self.foremost[0][1], self.ceiling, self.thresholds
        if not people or self.outcome is not Outcome.NOT_GRADUATED or judge.was_revoked or judge.replaces:
            return False
        needed = self.registered_thresholds or needed
        found = ((people.agreement, needed.agreement), (people.alpha, needed.alpha))
        return any(floor and e.value is not None and not reaches(e.value, floor) for e, floor in found)


class Calibration(CriterionResult, Recorded, TableResult):
    """A study's judges, measured against its final labels (its gold).

    `to_frame()` has a row for each judge and criterion.

    Attributes
    ----------
    outcome, reasons
        Whether a judge graduated, and so may be used in a gate; and why nothing was measured, if so.
    judges
        Each judge's outcome, statistics, checks and misses.
    gold, annotators, ceiling, pool
        Who made the labels; how well each two annotators agree; how well the people among them agree; and
        the true pass rate of the pool that the items were drawn from.
    criteria
        In a study with `[criteria]`, all of the above for each. `judges` is then empty.
    round, abandoned
        The study's latest round, whose name is None if it is the first; and those that were given up.
    split
        How many items are kept for trying judges (`dev`), and how many for this test (`holdout`).
    items
        A DataFrame of each item's gold, with a column of verdicts for each judge that has statistics.

    Examples
    --------
    >>> result = evalkit.calibrate("support-answers", judges="bart-mnli", notebook=False)
    >>> str(result.outcome), len(result.items)
    ('not_graduated', 120)
    """

    _not_stored = frozenset({"result", "unchanged", "causes"})

    kind: Literal["calibration"] = "calibration"
    study: str
    criteria: dict[str, CriterionResult] = {}
    split: Split | None = None
    round: str | None = None
    abandoned: tuple[Abandoned, ...] = ()
    # Whether every hold-out item of the round had its labels and resolutions. Earlier releases do not say.
    gold_complete: bool | None = None
    is_recheck: bool = False
    provenance: Provenance
    unchanged: bool = False
    # For a void judge, what its server or function said. That may name a host or a path, so it is not stored.
    causes: dict[str, tuple[str, ...]] = {}

    @property
    def _scope(self) -> str:
        return self.study

    @property
    def by_criterion(self) -> Mapping[str | None, CriterionResult]:
        """A study without `[criteria]` has one, under None."""
        return dict(self.criteria.items()) or {None: self}

    @property
    def worst_first(self) -> Mapping[str | None, CriterionResult]:
        """`by_criterion`, in the order of a report."""

        def rank(part: CriterionResult) -> tuple[bool, bool, bool, bool]:
            return (
                part.outcome is Outcome.GRADUATED,
                part.outcome is not self.outcome,
                not part.stopped_the_line,
                not part.people_are_the_limit,
            )

        return dict(sorted(self.by_criterion.items(), key=lambda entry: rank(entry[1])))

    @property
    def awaits_criteria(self) -> bool:
        """Every criterion that was calibrated has a graduate, but others have had no judge yet."""
        outcomes = {part.outcome for part in self.by_criterion.values()}
        return self.outcome is Outcome.UNDECIDED and outcomes == {Outcome.GRADUATED}

    @property
    def shows_statistics(self) -> bool:
        return super().shows_statistics or any(part.shows_statistics for part in self.criteria.values())

    @property
    def found_gold_complete(self) -> bool:
        if self.gold_complete is None:
            return not self.details or {*self.reasons} <= {Reason.SINGLE_CLASS_GOLD, Reason.GRADING_FAILED}
        return self.gold_complete

    def earlier(self) -> "list[Calibration]":
        """Its study's calibrations before it, rechecks aside, oldest first."""
        return [
            one
            for one in Ledger(self.home).all(Calibration, self.study)
            if one.id < self.id and not one.is_recheck
        ]

    @property
    def exit_code(self) -> int:
        return {Outcome.GRADUATED: 0, Outcome.VOID: 3}.get(self.outcome, 1)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def result(self) -> EvalResult:
        """About the leading judge of the criterion that does worst."""
        part = min(self.by_criterion.values(), key=lambda part: _merit(part.leader[1]))
        name, judge = part.leader
        statistics = ("agreement", "kappa", "alpha", *part.its_scale.statistics)
        return EvalResult(
            suite=self.study,
            subject_kind="judge",
            subject_id=name,
            score=judge.agreement.value if judge.agreement else None,
            passed=self.outcome is Outcome.GRADUATED,
            occurred_at=self.at,
            metrics={key: found.value for key in statistics if (found := getattr(judge, key))}
            | ({"n": part.gold.n, "audited": part.gold.audited} if part.gold else {}),
            record=self.id,
        )

    @property
    def items(self) -> "pd.DataFrame":
        import pandas as pd

        groups = ["task_id", *["criterion"] * bool(self.criteria), "family", "stratum", "cluster", "gold"]
        groups += ["round"] * bool(self.round)
        return pd.DataFrame(
            {column: getattr(row, column) for column in groups}
            | {
                name + " (judge)" * (name in groups): row.verdict(name).point
                for name, judge in self.by_criterion[row.criterion].judges.items()
                if judge.is_decided
            }
            for row in self.shown_rows()
        ).pipe(lambda frame: frame if len(frame) else frame.reindex(columns=groups))

    @cached_property
    def stored_rows(self) -> Mapping[str | None, list[Row]]:
        """The measured items, by criterion."""
        rows: dict[str | None, list[Row]] = {name: [] for name in self.by_criterion}
        for row in read_rows(Ledger(self.home), self.id):
            rows[row.criterion].append(row)
        return rows

    def shown_rows(self) -> list[Row]:
        """The items of the criteria whose statistics were shown."""
        shown = (name for name, part in self.by_criterion.items() if part.shows_statistics)
        return [row for name in shown for row in self.stored_rows[name]]

    def pack(self) -> dict[str, Item]:
        """The study's items, whose text a record does not hold."""
        return read_items(self.home.labels(self.study))

    @property
    def home(self) -> Workspace:
        if self._workspace is None:
            raise BadInputError("This calibration was not read from a workspace. Open it with evalkit.show.")
        return self._workspace

    def _rows(self) -> Iterable[Mapping[str, Any]]:
        detail = {"identity", "checks", "families", "strata", "wrong", "usage", "table", "terms"}
        for criterion, part in self.by_criterion.items():
            for name, judge in part.judges.items():
                names = {"criterion": criterion, "judge": name} if criterion else {"judge": name}
                yield names | judge.model_dump(mode="json", exclude=detail, exclude_none=True)


def _merit(judge: JudgeResult) -> tuple[bool, float]:
    alpha = judge.alpha.value if judge.alpha else None
    return judge.outcome is Outcome.GRADUATED, -2 if alpha is None else alpha


class Found(NamedTuple):
    """What measuring or rechecking found, before it is a record."""

    parts: Mapping[str | None, CriterionResult]
    rows: list[Row]
    relied_on: set[str]
    causes: dict[str, tuple[str, ...]]
    gold_is_as_decided: bool = False
    gold_complete: bool = False
