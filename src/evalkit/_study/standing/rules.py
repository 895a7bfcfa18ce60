"""What a study holds of a judge. Pure: its records and today's gold in, a standing out.

This is the one place that decides it. docs/standing.md has the same rules as a table.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

from evalkit._judges import Verdict
from evalkit._scales import PASS_FAIL, Point, Scale
from evalkit._study.calibration.history import Entry
from evalkit._study.calibration.judge_result import PostHoc, Terms
from evalkit._study.calibration.result import Gold
from evalkit._study.calibration.rules import Check, Outcome, Reason
from evalkit._study.gold import ItemGold
from evalkit._study.measure import Examination, Graded
from evalkit._study.thresholds import Thresholds
from evalkit._values.wording import count

_MOST_LOST = 0.05
_FEWEST_ITEMS, _FEWEST_OF_A_KIND = 30, 5


class Rank(StrEnum):
    GRADUATED = "graduated"
    NOT_GRADUATED = "not_graduated"
    UNDECIDED = "undecided"
    REVOKED = "revoked"
    UNCALIBRATED = "uncalibrated"
    DAMAGED = "damaged"


class Facts(NamedTuple):
    """About the `latest` calibration of an identity, and the one that `decided` it, which may be the same.

    `graded` are the items that decided it, with their gold as it was. `today` has their gold now, unless
    nothing can have changed. `damage` says which of the items or labels are missing or edited.
    """

    latest: Entry
    decided: Entry
    terms: Terms
    graded: Sequence[Graded] = ()
    today: Mapping[str, ItemGold] | None = None
    damage: str | None = None
    drifted_in: str | None = None
    line_stopped_in: str | None = None
    look_spent_elsewhere: bool = False
    # The question, rubric or scale has changed since.
    amended: bool = False
    # Labels on which it was recorded to fail have been withdrawn since.
    withdrawal: bool = False

    @property
    def scale(self) -> Scale:
        return replace(self.decided.part.its_scale, tolerance=self.terms.tolerance)

    @property
    def fell(self) -> bool:
        return Reason.FELL_BELOW_FLOOR in self.latest.judge.reasons


class Standing(NamedTuple):
    """`graded` has today's gold, of which `corrected` items differ and `lost` items have none.

    `missed` are the checks that the judge no longer passes on it.
    """

    rank: Rank = Rank.UNCALIBRATED
    facts: Facts | None = None
    graded: Sequence[Graded] = ()
    gold: Gold | None = None
    post_hoc: tuple[PostHoc, ...] = ()
    corrected: int = 0
    lost: int = 0
    missed: tuple[Check, ...] = ()
    more_items: int | None = None

    @property
    def n(self) -> int | None:
        return len(self.graded) or None

    @property
    def calibration(self) -> str | None:
        return self.facts.latest.record.id if self.facts else None

    @property
    def claim(self) -> str | None:
        return self.gold.claim if self.gold and self.rank is Rank.GRADUATED else None

    @property
    def scale(self) -> Scale:
        return self.facts.scale if self.facts else PASS_FAIL

    @property
    def gold_is_incomplete(self) -> bool:
        return self.lost > _MOST_LOST * len(self.graded)

    def cut(self, rows: Iterable[Graded], passing: Collection[Point]) -> list[Graded]:
        """Items on its scale, as pass and fail."""
        verdicts = {point: Verdict.of(point in passing) for point in self.scale.points}
        return [
            Graded(
                item, gold in passing, verdict if verdict.point is None else verdicts[verdict.point], weight
            )
            for item, gold, verdict, weight in rows
        ]


def decide(branches: Sequence[Facts]) -> Standing:
    """After a merge there are several, and the worst counts, or the merge would be a second try.

    A standing from an older wording holds until the judge has been decided under today's.
    """
    now, before = (
        _worst(facts for facts in branches if facts.amended is amended) for amended in (False, True)
    )
    if now.rank is Rank.UNCALIBRATED or (
        now.rank is Rank.UNDECIDED and before.rank in (Rank.GRADUATED, Rank.DAMAGED)
    ):
        return before._replace(more_items=now.more_items)
    return now


def _worst(branches: Iterable[Facts]) -> Standing:
    standings = map(_standing, branches)
    return min(
        standings,
        key=lambda one: (one.rank is Rank.GRADUATED, one.rank is Rank.UNDECIDED, not one.post_hoc),
        default=Standing(),
    )


def _standing(facts: Facts) -> Standing:
    judge, today, thresholds = facts.latest.judge, facts.today or {}, facts.terms.thresholds
    now = {key: gold.label for key, gold in today.items() if gold.label is not None}
    graded = [r._replace(gold=now.get(r.item.task_id, r.gold)) for r in facts.graded] if now else facts.graded
    corrected = sum(row.gold != then.gold for row, then in zip(graded, facts.graded, strict=True))
    with_gold = [row for row in graded if row.item.task_id in now]
    missed = shortfalls(facts.scale, with_gold, thresholds) if corrected else ()

    if facts.drifted_in or facts.line_stopped_in:
        rank = Rank.REVOKED
    elif facts.damage:
        rank = Rank.DAMAGED
    elif judge.outcome is Outcome.UNDECIDED:
        rank = Rank.UNDECIDED
    elif facts.decided.judge.passed and not (missed or facts.fell):
        rank = Rank.GRADUATED
    else:
        rank = Rank.NOT_GRADUATED

    late = [PostHoc.IDENTITY_NOT_REGISTERED] * facts.look_spent_elsewhere
    late += [PostHoc.ANNOTATOR_WITHDRAWN] * (facts.withdrawal and rank is Rank.GRADUATED)
    gold = facts.decided.part.gold
    if gold and now:
        gold = gold.audited_by(sum(bool(today[key].people) for key in now), len(now), thresholds)
    return Standing(
        rank,
        facts,
        graded,
        gold,
        (*judge.post_hoc_reasons, *late),
        corrected,
        len(today) - len(now),
        missed,
        judge.more_items,
    )


def shortfalls(scale: Scale, graded: Sequence[Graded], thresholds: Thresholds) -> tuple[Check, ...]:
    """The checks that the judge's estimates miss. Gold of one class shows nothing, and so fails."""
    found = Examination(scale, graded, thresholds.on_estimates)
    if found.table.gold_has_one_class:
        bar: dict[str, Any] = {
            "statistic": "kappa",
            "estimate": found.table.kappa,
            "threshold": thresholds.kappa,
        }
        return (Check(reason=Reason.SINGLE_CLASS_GOLD, passed=False, settled=False, **bar),)
    return () if found.assessment.graduates else tuple(c for c in found.assessment.checks if not c.passed)


def thinness(counts: Sequence[int], scale: Scale) -> str | None:
    """In words, if a judge was measured on too little. `counts` are the distinct items at each point."""
    if sum(counts) < _FEWEST_ITEMS:
        return f"only {count(sum(counts), 'distinct item')}, where {_FEWEST_ITEMS} or more are needed"
    if scale == PASS_FAIL and min(counts) < _FEWEST_OF_A_KIND:
        few = count(min(counts), "distinct item")
        kind = "fail" if counts[0] < counts[1] else "pass"
        return f"only {few} labelled {kind}, where {_FEWEST_OF_A_KIND} or more are needed"
    return None
