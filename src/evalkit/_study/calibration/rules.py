"""The rules of graduation. Pure: measurements and thresholds in, checks out."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from evalkit._study.thresholds import FEWEST_ITEMS, Statistic, Thresholds
from evalkit._values.frozen import Frozen
from evalkit.stats._crosstab import Crosstab
from evalkit.stats._estimate import Estimate, reaches
from evalkit.stats._measure import Measure, labels_to_settle
from evalkit.stats._rates import wilson
from evalkit.stats._sequential import HOPELESS, growth_to_decide, sure_enough

_STEP = 10  # items to add are counted in tens, which give no statistic away


class Outcome(StrEnum):
    GRADUATED = "graduated"
    NOT_GRADUATED = "not_graduated"
    UNDECIDED = "undecided"
    STOP_THE_LINE = "stop_the_line"
    VOID = "void"


class Reason(StrEnum):
    PROTOCOL_CHANGED = "protocol_changed"
    EVIDENCE_CHANGED = "evidence_changed"
    LABELS_INCOMPLETE = "labels_incomplete"
    DISAGREEMENTS_UNRESOLVED = "disagreements_unresolved"
    SINGLE_CLASS_GOLD = "single_class_gold"
    GRADING_FAILED = "grading_failed"
    VERIFIER_KAPPA = "verifier_kappa"
    AGREEMENT = "agreement"
    KAPPA = "kappa"
    ALPHA = "alpha"
    FAMILY_ALPHA = "family_alpha"
    SENSITIVITY = "sensitivity"
    SPECIFICITY = "specificity"
    JUDGE_DRIFTED = "judge_drifted"
    FELL_BELOW_FLOOR = "fell_below_floor"


class Check(Frozen):
    """One statistic against its threshold.

    It is `settled` when the whole interval lies on one side. If not, `more_labels` is about how
    many more labelled items would settle it, or null when no practical number would, or the pool has
    too few left. In a
    sequential study, an overall check has the `chance` that the truth reaches the threshold.
    """

    reason: Reason
    statistic: Statistic
    family: str | None = None
    estimate: Estimate
    threshold: float
    passed: bool
    settled: bool
    more_labels: int | None = None
    chance: float | None = None


@dataclass(frozen=True)
class _Bar:
    """What one statistic of some items must reach."""

    reason: Reason
    table: Crosstab
    statistic: Statistic
    threshold: float
    family: str | None = None

    @property
    def measure(self) -> Measure:
        return self.table.measure(self.statistic)

    @cached_property
    def chances(self) -> tuple[float, float]:
        return self.measure.chances(self.threshold)

    @property
    def is_reached(self) -> bool:
        return reaches(self.measure.value, self.threshold)

    @property
    def is_cleared(self) -> bool:
        return self.is_reached and reaches(self.measure.estimate.low, self.threshold)

    @property
    def is_missed(self) -> bool:
        """The whole interval lies below."""
        if self.is_reached or (high := self.measure.estimate.high) is None:
            return False
        return not reaches(high, self.threshold)

    def passes(self, thresholds: Thresholds) -> bool:
        if thresholds.max_items and self.family is None:
            return self.is_reached and self.chances[0] >= sure_enough(FEWEST_ITEMS, thresholds.max_items)
        return self.is_cleared if thresholds.decide_on == "lower_bound" else self.is_reached

    @property
    def is_hopeless(self) -> bool:
        return self.chances[1] <= HOPELESS if self.family is None else self.is_missed

    def check(self, *, passed: bool, chance: float | None = None, undrawn: float = math.inf) -> Check:
        settled = self.is_cleared or self.is_missed
        more = None if settled else labels_to_settle(self.measure, self.threshold, self.table.n)
        return Check(
            reason=self.reason,
            statistic=self.statistic,
            family=self.family,
            estimate=self.measure.estimate,
            threshold=self.threshold,
            passed=passed,
            settled=settled,
            more_labels=more if more and more <= undrawn else None,
            chance=chance,
        )


@dataclass(frozen=True)
class Outlook:
    """What is known of the items to come, where a draw or a split makes it known.

    `family_shares` are their families' shares, `family_sizes` how many of each a calibration will measure,
    and `undrawn` how many the pool has left.
    """

    family_shares: Mapping[str, float] = field(default_factory=dict)
    family_sizes: Mapping[str, int] = field(default_factory=dict)
    undrawn: float = math.inf


@dataclass(frozen=True)
class Assessment:
    """What the rules make of one judge. Each part is worked out when it is asked for."""

    overall: Crosstab
    families: Mapping[str, Crosstab]
    thresholds: Thresholds
    outlook: Outlook = Outlook()

    @cached_property
    def graduates(self) -> bool:
        if self._is_too_early or self._awaited or not all(bar.is_reached for bar in self._bars):
            return False
        # Where gold has one class so far, a judge that guesses agrees often too. Only a sure result will do.
        if self._room and not all(bar.is_cleared for bar in self._bars if bar.table.gold_has_one_class):
            return False
        return not self.overall.gold_has_one_class and all(bar.passes(self.thresholds) for bar in self._bars)

    @cached_property
    def outcome(self) -> Outcome:
        if self.graduates:
            return Outcome.GRADUATED
        if self._room and (self._is_too_early or not any(bar.is_hopeless for bar in self._bars)):
            return Outcome.UNDECIDED
        return Outcome.VOID if self.overall.gold_has_one_class else Outcome.NOT_GRADUATED

    @property
    def reasons(self) -> tuple[Reason, ...]:
        if self.outcome is Outcome.VOID:
            return (Reason.SINGLE_CLASS_GOLD,)
        return tuple(dict.fromkeys(bar.reason for bar, passed in self._results if not passed))

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Every check that the judge had to pass. An undecided or void judge has none."""
        sequential = self.thresholds.max_items is not None
        return tuple(
            bar.check(
                passed=passed,
                chance=bar.chances[0] if sequential and bar.family is None else None,
                # A family gets only its share of new items.
                undrawn=self.outlook.undrawn * bar.table.n / self.overall.n,
            )
            for bar, passed in self._results
        )

    @property
    def settled(self) -> bool:
        """A pass is settled when every check is; a failure, as soon as one failing check is."""
        if self.outcome is Outcome.GRADUATED:
            return all(bar.is_cleared for bar in self._bars)
        return any(bar.is_missed for bar, _ in self._results)

    @property
    def more_items(self) -> int | None:
        """About how many items to add before an undecided judge is looked at again."""
        if self.outcome is not Outcome.UNDECIDED or not self.thresholds.max_items:
            return None
        n, needed = self.overall.n, sure_enough(FEWEST_ITEMS, self.thresholds.max_items)
        chance = min(bar.chances[0] for bar in self._bars if bar.family is None)
        # A forecast from a sample is rough, so the study at most doubles before the next look.
        more = max(n * (min(growth_to_decide(chance, needed), 2) - 1), FEWEST_ITEMS - n, 1)
        if chance >= needed:
            # Only a family holds the judge back: one that is too small yet, or one in doubt.
            more = self._awaited or n / 4
        return min(math.ceil(more / _STEP) * _STEP, self._room)

    @property
    def _room(self) -> int:
        """How many more items a sequential study may have."""
        return max((self.thresholds.max_items or 0) - self.overall.n, 0)

    @cached_property
    def _bars(self) -> list[_Bar]:
        t = self.thresholds
        bars = [_Bar(Reason(name), self.overall, name, floor) for name, floor in t.overall.items()]
        for name, family in self.families.items():
            if (
                t.family_alpha is False
                or max(family.n, self.outlook.family_sizes.get(name, 0)) < t.family_min_n
            ):
                continue
            if family.gold_has_one_class:
                bars.append(_Bar(Reason.FAMILY_ALPHA, family, "agreement", t.agreement, name))
            else:
                bars.append(_Bar(Reason.FAMILY_ALPHA, family, "alpha", t.family_alpha, name))
        return bars

    @property
    def _is_too_early(self) -> bool:
        return bool(self._room) and (self.overall.n < FEWEST_ITEMS or self.overall.gold_has_one_class)

    @property
    def _results(self) -> list[tuple[_Bar, bool]]:
        if self.outcome in (Outcome.UNDECIDED, Outcome.VOID):
            return []
        if self.outcome is Outcome.NOT_GRADUATED and self._room:
            # The study stopped early, so a check that had no time to be sure is not held against the judge.
            return [(bar, bar.is_reached and not bar.is_hopeless) for bar in self._bars]
        return [(bar, bar.passes(self.thresholds)) for bar in self._bars]

    @cached_property
    def _awaited(self) -> float:
        """About how many more items bring every family that can still be checked to its size."""
        if not self._room or self.thresholds.family_alpha is False:
            return 0
        n, sizes = self.overall.n, {name: family.n for name, family in self.families.items()}
        # A family that is scarce so far may only have been unlucky, so its share is taken at its highest.
        shares = {name: wilson(size / n, n)[1] for name, size in sizes.items() if size}
        shares |= self.outlook.family_shares
        needs = (
            (self.thresholds.family_min_n - sizes.get(name, 0)) / share
            for name, share in shares.items()
            if share
        )
        return max((need for need in needs if 0 < need <= self._room), default=0)


def verifier_check(table: Crosstab, thresholds: Thresholds, *, small: bool = False) -> Check:
    """A sequential study holds its verifier to the estimate. Where gold has one class, agreement serves.

    In a `small` later round one item can halve κ, so only a sure miss counts.
    """
    if table.gold_has_one_class:
        bar = _Bar(Reason.VERIFIER_KAPPA, table, "agreement", thresholds.agreement)
    else:
        bar = _Bar(Reason.VERIFIER_KAPPA, table, "kappa", thresholds.verifier_kappa)
    reached = bar.is_cleared if thresholds.decide_on == "lower_bound" else bar.is_reached
    return bar.check(passed=not bar.is_missed if small else reached)


def study_outcome(judges: Iterable[Outcome]) -> Outcome:
    """Graduated if any judge is, else undecided if any is, and void if all are."""
    outcomes = set(judges)
    for outcome in (Outcome.GRADUATED, Outcome.UNDECIDED):
        if outcome in outcomes:
            return outcome
    return Outcome.VOID if outcomes <= {Outcome.VOID} else Outcome.NOT_GRADUATED
