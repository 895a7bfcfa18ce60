"""The judge of one check: what vouches for it, whether it has drifted, and what it makes of outputs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from evalkit._judges import Fault, Usage, Verdict, grade, worst_case_cost
from evalkit._judges.recorded import Given
from evalkit._ledger import Ledger
from evalkit._rendering.numbers import number
from evalkit._study.calibration.standing import Rank, Standing, graded_items, shortfalls, standing
from evalkit._study.drift import Calibrated, drift_sample, drifted
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.publishing.judge_keys import judge_of, lowest_passing, scale_of
from evalkit._suite.publishing.publication import AppliedCheck, Publication
from evalkit._suite.publishing.settings import LLM_JUDGE
from evalkit._suite.scoring.cached_verdicts import CachedVerdicts
from evalkit._suite.scoring.first_verdicts import Asked, FirstVerdicts, Mark
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.scoring.rows import Ending
from evalkit._suite.scoring.submission import Submission
from evalkit._values.digest import digest
from evalkit._values.item_view import ItemView

_PARTS = ("transcript", "workspace", "input", "reference")


class SuiteJudge:
    """`evidence` grows as the judge is prepared, tried for drift and asked."""

    def __init__(self, ledger: Ledger, suite: Publication, check: AppliedCheck) -> None:
        self.ledger, self.suite, self.check = ledger, suite, check
        study, self.name = check.settings.study, str(check.settings.judge)
        self.settings = judge_of(ledger.workspace, suite, check.settings.judge)
        self.identity = self.settings.identity()
        found = standing(ledger, study, self.identity, check.settings.criterion) if study else None
        self.standing = found or Standing(Rank.UNCALIBRATED)
        written = None if self.standing.calibration else scale_of(ledger.workspace, check.settings)
        self.scale = written or self.standing.scale
        self.least = lowest_passing(suite, check, self.scale)
        self.passing = self.scale.passing(check.settings.min_rating, None)
        self.evidence, self.usages = self._vouching(), list[Usage]()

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
    def _cached(self) -> CachedVerdicts:
        return CachedVerdicts(self.ledger, self.identity, self.standing)

    @cached_property
    def _graded(self) -> list[Calibrated]:
        graduated = self.standing.rank is Rank.GRADUATED
        return graded_items(self.ledger, self.standing) if graduated and self.settings.is_live else []

    @cached_property
    def _drift_items(self) -> Sequence[Any]:
        size = self.suite.settings.drift_items or 0
        return drift_sample(self._graded, self.scale, size, self.identity.id, self.passing)

    def prepare(self, views: Mapping[int, ItemView], *, gating: bool) -> None:
        """Find what the outputs could cost, and what the study showed the judge that they do not."""
        settings, cache = self.settings, self.ledger.workspace.cache
        if self.suite.settings.budget_usd is not None and settings.is_live and settings.has_credential():
            again, since = self._drift_items if gating else [], self._cached.trusted_since()
            self._note(
                worst_case_usd=worst_case_cost(
                    settings, [*views.values()], cache=cache, scale=self.scale, since=since
                )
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
        drift = drifted(self._graded, again, self.scale, self.passing)
        # A test that even a judge who passed everything would pass shows nothing.
        lenient = dict.fromkeys(again, max(self.passing, key=self.scale.code))
        if not drifted(self._graded, lenient, self.scale, self.passing).drifted:
            drift = drift.model_copy(update={"steady": False})
        self._count(grading.usage, grading.verdicts)
        self._note(drift=drift)
        self._cached.note(drift)

    def ask(
        self, views: Mapping[int, ItemView], *, explain: bool
    ) -> tuple[dict[int, Ending], dict[int, str]]:
        """Each slot's ending, and the judge's reasons, which may quote the output.

        The cache keeps no reasons, so to `explain` a cached fail takes another call. Its verdict stands.
        """
        reasons: dict[int, str] = {}
        verdicts = self._grade(views, reasons, fresh=False)
        endings = {slot: self._ending(self._rating(verdict)) for slot, verdict in verdicts.items()}
        cached = {
            s: views[s] for s, end in endings.items() if end.outcome is CaseOutcome.FAIL and verdicts[s].at
        }
        for slot, again in self._grade(cached, reasons, fresh=True).items() if explain and cached else ():
            if again.point != verdicts[slot].point:
                reasons[slot] = (
                    f"the cached verdict stands, though asked again it differs: {reasons.get(slot)}"
                )
        return endings, reasons

    def _grade(
        self, views: Mapping[int, ItemView], reasons: dict[int, str], *, fresh: bool
    ) -> dict[int, Verdict]:
        slots = [*views]
        grading = grade(
            self.settings,
            [*views.values()],
            cache=self.ledger.workspace.cache,
            scale=self.scale,
            fresh=fresh,
            since=self._cached.trusted_since(),
            explain=lambda index, reason: reasons.update({slots[index]: reason}),
        )
        self._count(grading.usage, grading.verdicts)
        return dict(zip(slots, grading.verdicts, strict=True))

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
            if isinstance(rating, Mark):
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
        self.usages.append(usage)
        self._note(models_now=tuple(sorted(filter(None, served))))

    def _rating(self, verdict: Verdict) -> Mark | Fault:
        """Without a score of its own, a verdict scores its place on the scale, from 0 to 1."""
        if verdict.point is None:
            return verdict.fault or Fault.missing
        code = self.scale.code(verdict.point)
        return Mark(code, code / (len(self.scale.points) - 1) if verdict.score is None else verdict.score)

    def _ending(self, rating: Mark | Fault) -> Ending:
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
