"""The judge of one check: what vouches for it, whether it has drifted, and what it makes of outputs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from evalkit._digest import digest
from evalkit._item_view import ItemView
from evalkit._judges import Fault, Usage, Verdict, grade, worst_case_cost
from evalkit._judges.grading import forget
from evalkit._judges.recorded import Given
from evalkit._ledger import Ledger
from evalkit._study.calibration.standing import Rank, Standing, graded_items, shortfalls, standing
from evalkit._study.drift import Graded, drift_sample, drifted
from evalkit._study.items import Item
from evalkit._suite.evidence import Drift, JudgeEvidence
from evalkit._suite.first_verdicts import Asked, FirstVerdicts, Rating
from evalkit._suite.judge_keys import judge_of, lowest_passing, scale_of
from evalkit._suite.outcomes import CaseOutcome
from evalkit._suite.publication import Check, Publication
from evalkit._suite.results import Gate
from evalkit._suite.rows import Ending
from evalkit._suite.settings import LLM_JUDGE
from evalkit._suite.submission import Submission
from evalkit._views.numbers import number

_PARTS = ("transcript", "workspace", "input", "reference")


def total(usages: Sequence[Usage]) -> Usage:
    known = {
        name: [n for usage in usages if (n := getattr(usage, name)) is not None]
        for name in Usage.model_fields
    }
    return Usage(**{name: sum(values) for name, values in known.items() if values})


class SuiteJudge:
    """`evidence` grows as the judge is prepared, tried for drift and asked."""

    def __init__(self, ledger: Ledger, suite: Publication, check: Check) -> None:
        self.ledger, self.suite, self.check = ledger, suite, check
        study, self.name = check.settings.study, str(check.settings.judge)
        self.settings = judge_of(ledger.workspace, suite, check.settings.judge)
        self.identity, self.usage = self.settings.identity(), Usage()
        found = standing(ledger, study, self.identity, check.settings.criterion) if study else None
        self.standing = found or Standing(Rank.UNCALIBRATED)
        written = None if self.standing.calibration else scale_of(ledger.workspace, check.settings)
        self.scale = written or self.standing.scale
        self.least = lowest_passing(suite, check, self.scale)
        self.evidence = self._vouching()

    def _vouching(self) -> JudgeEvidence:
        found, check, known = self.standing, self.check.settings, dict[str, Any]()
        if found.calibration and found.criterion and found.criterion.gold and found.judge:
            under = shortfalls(self.ledger, found, check.min_rating) if found.rank is Rank.GRADUATED else []
            known = found.judge.model_dump(include={"post_hoc", "alpha", "sensitivity", "specificity"}) | {
                "calibration": found.calibration.id,
                "gold": found.criterion.gold.kind,
                "claim": found.criterion.gold.claim if found.rank is Rank.GRADUATED else None,
                "alpha_gated": found.criterion.alpha_gated,
                "models_at_calibration": found.judge.served_models,
                "checked_at": found.checked_at,
                "days_since_checked": found.checked_at
                and (datetime.now(UTC) - found.checked_at) / timedelta(1),
                "under_floors": [_short(one.statistic, one.estimate.value, one.threshold) for one in under],
            }
        return JudgeEvidence(
            name=self.name,
            identity=self.identity.id,
            model=self.settings.model,
            standing=found.rank,
            has_credential=self.settings.has_credential(),
            revoked_by=found.revoked_by,
            **check.model_dump(include={"study", "criterion", "min_rating"}),
            **known,
        )

    def _note(self, **found: object) -> None:
        self.evidence = self.evidence.model_copy(update=found)

    @cached_property
    def _graded(self) -> list[Graded]:
        graduated = self.standing.rank is Rank.GRADUATED
        return graded_items(self.ledger, self.standing) if graduated and self.settings.is_live else []

    @cached_property
    def _drift_items(self) -> list[Item]:
        size = self.suite.settings.drift_items or 0
        return drift_sample(self._graded, self.scale, size, self.identity.id, self.check.settings.min_rating)

    def prepare(self, views: Mapping[int, ItemView], *, gating: bool) -> None:
        """Find what the outputs could cost, and what the study showed the judge that they do not."""
        settings, cache = self.settings, self.ledger.workspace.cache
        if self.suite.settings.budget_usd is not None and settings.is_live and settings.has_credential():
            again = self._drift_items if gating else []
            self._note(
                worst_case_usd=worst_case_cost(settings, [*views.values()], cache=cache, scale=self.scale)
                + worst_case_cost(settings, again, cache=cache, scale=self.scale, fresh=True)
            )
        if gating:
            had = [part for part in _PARTS if _most([getattr(item, part) for item, _, _ in self._graded])]
            self._note(view_lacks=tuple(p for p in had if _most([not getattr(v, p) for v in views.values()])))

    def try_for_drift(self) -> None:
        if not (items := self._drift_items):
            return
        grading = grade(self.settings, items, cache=None, scale=self.scale, fresh=True)
        again = {item.task_id: verdict.point for item, verdict in zip(items, grading.verdicts, strict=True)}
        drift = Drift(**drifted(self._graded, again, self.scale, self.check.settings.min_rating)._asdict())
        self._count(grading.usage, grading.verdicts)
        self._note(drift=drift)
        steady_at, has_drifted = self._last_seen_steady()
        if drift.drifted or has_drifted:
            forget(self.settings, cache=self.ledger.workspace.cache, since=steady_at)

    def _last_seen_steady(self) -> tuple[datetime, bool]:
        """When, and whether a gate has found it drifted since: perhaps elsewhere, with another cache."""
        found, has_drifted = self.standing, False
        calibrated = max(
            filter(None, [found.calibration.at if found.calibration else None, found.checked_at])
        )
        for gate in self.ledger.newest_first(Gate, self.suite.suite):
            drifts = [one.drift for one in gate._judges if one.identity == self.identity.id and one.drift]
            if gate.at < calibrated or (drifts and all(drift.steady for drift in drifts)):
                return max(gate.at, calibrated), has_drifted
            has_drifted |= any(drift.drifted for drift in drifts)
        return calibrated, has_drifted

    def ask(self, views: Mapping[int, ItemView]) -> tuple[dict[int, Ending], dict[int, str]]:
        """Each slot's ending, and the judge's reasons, which may quote the output."""
        slots, reasons = [*views], dict[int, str]()
        grading = grade(
            self.settings,
            [*views.values()],
            cache=self.ledger.workspace.cache,
            scale=self.scale,
            explain=lambda index, reason: reasons.update({slots[index]: reason}),
        )
        self._count(grading.usage, grading.verdicts)
        return dict(zip(slots, map(self._ending, map(self._rating, grading.verdicts)), strict=True)), reasons

    def take(
        self,
        views: Mapping[int, ItemView],
        given: Mapping[int, Given],
        submission: Submission,
        first: FirstVerdicts,
    ) -> dict[int, Ending]:
        """The endings by recorded verdicts."""
        found = {
            slot: self._rating(given[slot].verdict) if slot in given else Fault.missing for slot in views
        }
        criterion = self.check.settings.criterion
        about = [criterion, self.scale.points] if criterion or self.scale.ordered else []
        asked = {}
        for slot, rating in found.items():
            if isinstance(rating, Rating):
                case = digest([views[slot].input, views[slot].reference, LLM_JUDGE, *about])
                mark = f"{case}:{self.identity.id}"
                hashes = submission.hashes[slot], submission.context_hashes.get(slot)
                asked[slot] = (
                    Asked(self.suite.cases[slot // submission.trials].case_id, mark, *hashes),
                    rating,
                )
        stands = first.standing(asked)
        self._note(
            verdicts_unbound=any(not given[slot].outputs for slot in views if slot in given),
            verdicts_differed=sum(rating != found[slot] for slot, rating in stands.items()),
        )
        return {slot: self._ending(rating) for slot, rating in (found | stands).items()}

    def _count(self, usage: Usage, verdicts: Sequence[Verdict]) -> None:
        served = {*self.evidence.models_now, *(verdict.served_model for verdict in verdicts)}
        self.usage = total([self.usage, usage])
        self._note(models_now=tuple(sorted(filter(None, served))))

    def _rating(self, verdict: Verdict) -> Rating | Fault:
        """Without a score of its own, a verdict scores its place on the scale, from 0 to 1."""
        if verdict.point is None:
            return verdict.fault or Fault.missing
        code = self.scale.code(verdict.point)
        return Rating(code, code / (len(self.scale.points) - 1) if verdict.score is None else verdict.score)

    def _ending(self, rating: Rating | Fault) -> Ending:
        if isinstance(rating, Fault):
            return Ending(CaseOutcome.ERROR, 0.0, f"no verdict: {rating}")
        if rating.code >= self.least:
            return Ending(CaseOutcome.PASS, rating.score, "passed")
        rated = f"rated {self.scale.points[rating.code]}, under {self.scale.points[self.least]},"
        return Ending(
            CaseOutcome.FAIL, rating.score, f"{rated if self.scale.ordered else 'failed'} by the judge"
        )


def _short(statistic: str, value: float | None, floor: float) -> str:
    if value is None:
        return "gold on one side only"
    return f"{statistic} {number(value, threshold=floor)}, under {floor:g}"


def _most(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) > len(flags)
