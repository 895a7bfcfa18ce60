"""The judge of one check: what vouches for it, whether it has drifted, and what it makes of outputs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from evalkit._judges import Fault, Grading, Verdict, grade, worst_case_cost
from evalkit._judges.recorded import Given
from evalkit._ledger import Ledger
from evalkit._scales import PASS_FAIL, Scale
from evalkit._study.calibration.watch import fall
from evalkit._study.drift import Calibrated, drift_sample, drifted
from evalkit._study.measure import Graded, distinct
from evalkit._study.standing import words
from evalkit._study.standing.cache import note_drift, trusted_since
from evalkit._study.standing.facts import same_question, standing, whole, with_items
from evalkit._study.standing.rules import Rank, Standing, shortfalls, thinness
from evalkit._study.standing.upkeep import Upkeep, upkeep
from evalkit._study.study import Study
from evalkit._study.thresholds import Thresholds
from evalkit._suite.gating.evidence import JudgeEvidence
from evalkit._suite.publishing.judge_keys import criteria_of, judge_of, passing
from evalkit._suite.publishing.publication import AppliedCheck, Publication
from evalkit._suite.publishing.settings import LLM_JUDGE
from evalkit._suite.scoring.first_verdicts import Asked, FirstVerdicts, Mark, Offered
from evalkit._suite.scoring.outcomes import CaseOutcome
from evalkit._suite.scoring.rows import Ending
from evalkit._suite.scoring.submission import Submission
from evalkit._values.digest import digest
from evalkit._values.item_view import ItemView

_PARTS = ("transcript", "workspace", "input", "reference")


class SuiteJudge:
    """It is prepared, tried for drift and asked, in that order. `evidence` has what is known so far."""

    def __init__(self, ledger: Ledger, suite: Publication, check: AppliedCheck) -> None:
        self.ledger, self.suite, self.check, keys = ledger, suite, check, check.settings
        self.name, self.settings = str(keys.judge), judge_of(ledger.workspace, suite, keys.judge)
        self.identity = self.settings.identity()
        self.study = Study(ledger.workspace, keys.study, ledger) if keys.study else None
        self.criteria = criteria_of(self.study, keys.criterion) if self.study else []
        self.standing = Standing()
        self.scale: Scale = PASS_FAIL
        if self.study and len(self.criteria) == 1:
            self.standing = whole(standing(self.study, self.identity, self.criteria[0].name))
            self.scale = self.standing.scale if self.standing.facts else self.criteria[0].scale
        self.passing = frozenset() if self.is_ambiguous else passing(suite, check, self.scale)
        facts = self.standing.facts if self.standing.rank is Rank.GRADUATED else None
        self.upkeep = upkeep(self.study, facts) if self.study and facts else None
        self.gradings: list[Grading] = []
        # What came to light while it was prepared and asked, as fields of JudgeEvidence.
        self.found: dict[str, Any] = {}

    @property
    def is_ambiguous(self) -> bool:
        """The study has several criteria, and the suite does not say which."""
        return len(self.criteria) > 1

    @property
    def evidence(self) -> JudgeEvidence:
        served = {verdict.served_model for grading in self.gradings for verdict in grading.verdicts}
        return JudgeEvidence(
            name=self.name,
            identity=self.identity.id,
            model=self.settings.model,
            recorded=not self.settings.is_live,
            has_credential=self.settings.has_credential(),
            key_variable=self.settings.key_variable,
            criteria_to_choose=[str(one.name) for one in self.criteria if self.is_ambiguous],
            models_now=sorted(filter(None, served)),
            **self.check.settings.model_dump(include={"study", "criterion", "min_rating", "pass_labels"}),
            **self._vouching,
            **self.found,
        )

    @cached_property
    def cut(self) -> list[Graded]:
        """The items behind its standing, as this check passes and fails them."""
        return self.standing.cut(self.standing.graded, self.passing)

    @cached_property
    def _vouching(self) -> dict[str, Any]:
        found, facts = self.standing, self.standing.facts
        known: dict[str, Any] = {"standing": found.rank, "calibration": found.calibration, "n": found.n}
        if not (facts and found.gold):
            return known
        judge, thresholds = facts.decided.judge, facts.terms.thresholds
        known |= judge.model_dump(include={"alpha", "sensitivity", "specificity"}) | {
            "revoked_by": facts.drifted_in or facts.line_stopped_in,
            "labels_in_doubt": bool(facts.line_stopped_in and not facts.drifted_in),
            "gold": found.gold.kind,
            "study_items": len(self.study.items) if self.study and found.gold.kind == "ai" else None,
            "claim": found.claim,
            "post_hoc": bool(found.post_hoc),
            "alpha_gated": not thresholds.ungated,
            "models_at_calibration": judge.served_models,
            "fall": words.fall(found),
            "after_corrections": words.after_corrections(found),
        }
        if not self.upkeep:
            return known
        return known | {
            "checked_at": self.upkeep.checked_at,
            "days_since_checked": (datetime.now(UTC) - self.upkeep.checked_at) / timedelta(1),
            "under_floors": self._under_floors(self.upkeep) if self.scale != PASS_FAIL else (),
            "lost_gold": words.lost_gold(found),
            "thin": thinness(distinct(PASS_FAIL, self.cut), PASS_FAIL),
            "rubric_amended": facts.amended,
            "unwatched": self.upkeep.unwatched,
            "round_in_progress": self.upkeep.in_progress,
            "failed_elsewhere": self.upkeep.failed_elsewhere,
            "changed_files": self.upkeep.changed_files,
        }

    def _under_floors(self, since: Upkeep) -> list[str]:
        """A judge can be good on its whole scale, and bad at this check's cut: at first, or in time."""
        floors = Thresholds(family_alpha=False)
        if missed := words.missed(shortfalls(PASS_FAIL, self.cut, floors)):
            return missed
        later = {name: self.standing.cut(rows, self.passing) for name, rows in since.later.items()}
        return [f"on {words.dipped(dip)}"] if (dip := fall(PASS_FAIL, floors, self.cut, later)) else []

    @cached_property
    def _calibrated(self) -> list[Calibrated]:
        return (
            with_items(self.study, self.standing)
            if self.study and self.upkeep and self.settings.is_live
            else []
        )

    @cached_property
    def _drift_items(self) -> Sequence[Any]:
        size = self.suite.settings.drift_items or 0
        return drift_sample(self._calibrated, self.scale, size, self.identity.id, self.passing)

    def prepare(self, views: Mapping[int, ItemView], *, gating: bool) -> None:
        """Find what the outputs could cost, and how they differ from the items of the study."""
        settings, cache = self.settings, self.ledger.workspace.cache
        if self.suite.settings.budget_usd is not None and settings.is_live and settings.has_credential():
            again, since = self._drift_items if gating else [], trusted_since(self.ledger, self.identity)
            self.found["worst_case_usd"] = worst_case_cost(
                settings, [*views.values()], cache=cache, scale=self.scale, since=since
            ) + worst_case_cost(settings, again, cache=cache, scale=self.scale, fresh=True)
        if gating:
            had = [part for part in _PARTS if _most([getattr(item, part) for item, _, _ in self._calibrated])]
            self.found["view_lacks"] = [p for p in had if _most([not getattr(v, p) for v in views.values()])]
        if self.upkeep and (known := {row.item.family for row in self.standing.graded} - {None}):
            families = {self.suite.cases[slot // (self.suite.settings.trials or 1)].family for slot in views}
            self.found["unknown_families"] = sorted(filter(None, families - known))

    def try_for_drift(self) -> None:
        if not (self.upkeep and (items := self._drift_items)):
            return
        self.gradings.append(grading := grade(self.settings, items, cache=None, scale=self.scale, fresh=True))
        again = {item.task_id: verdict.point for item, verdict in zip(items, grading.verdicts, strict=True)}
        drift = drifted(self._calibrated, again, self.scale, self.passing)
        # A test that even a judge who passed everything would pass shows nothing.
        lenient = dict.fromkeys(again, max(self.passing, key=self.scale.code))
        if not drifted(self._calibrated, lenient, self.scale, self.passing).drifted:
            drift = drift.model_copy(update={"steady": False})
        self.found["drift"] = drift
        note_drift(self.ledger, self.identity, drift, self.upkeep.checked_at)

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
                now = f"When asked again for its reason, it gave another verdict: {reasons.get(slot)}"
                reasons[slot] = f"the judge failed this output earlier, and that verdict counts. {now}"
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
            since=trusted_since(self.ledger, self.identity),
            explain=lambda index, reason: reasons.update({slots[index]: reason}),
        )
        self.gradings.append(grading)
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
        # A study's only criterion is the same one, whether or not a suite names it.
        named, only = self.check.settings.criterion, self.study and self.study.sole_criterion
        spellings = dict.fromkeys([named, *([None, only.name] if only else [])])
        abouts = [[name, self.scale.points] if name or self.scale != PASS_FAIL else [] for name in spellings]
        offers = {}
        for slot, rating in found.items():
            if isinstance(rating, Mark):
                view, case = views[slot], self.suite.cases[slot // submission.trials]
                marks = [
                    f"{digest([view.input, view.reference, LLM_JUDGE, *x])}:{self.identity.id}"
                    for x in abouts
                ]
                hashes = submission.hashes[slot], submission.context_hashes.get(slot)
                offers[slot] = Offered(
                    [Asked(case.case_id, mark, *hashes) for mark in marks], rating, bool(view.input)
                )
        stands = first.standing(offers, self.identity.id, self._suites_like_this)
        self.found["verdicts_unbound"] = any(not given[slot].outputs for slot in views if slot in given)
        self.found["verdicts_differed"] = sum(rating != found[slot] for slot, rating in stands.items())
        return {slot: self._ending(rating) for slot, rating in (found | stands).items()}

    @cached_property
    def _suites_like_this(self) -> set[str]:
        """This suite, and all that have been published with a study of the same question and rubric."""
        alike = same_question(self.study, self.criteria[0].name) if self.study and self.criteria else ()
        studies = {name for name, _ in alike}
        return {self.suite.suite} | {
            version.suite
            for version in (self.ledger.all(Publication) if studies else ())
            if any(keys.study in studies for keys in (version.settings, *version.settings.checks.values()))
        }

    def _rating(self, verdict: Verdict) -> Mark | Fault:
        """Without a score of its own, a rating scores its place on the scale, from 0 to 1, and a pass 1."""
        if verdict.point is None:
            return verdict.fault or Fault.missing
        code = self.scale.code(verdict.point)
        place = (
            code / (len(self.scale.points) - 1)
            if self.scale.ordered
            else float(verdict.point in self.passing)
        )
        return Mark(code, place if verdict.score is None else verdict.score)

    def _ending(self, rating: Mark | Fault) -> Ending:
        if isinstance(rating, Fault):
            return Ending(CaseOutcome.ERROR, 0.0, f"no verdict: {rating}")
        passed = (point := self.scale.points[rating.code]) in self.passing
        # A category that stood from an earlier run may have been scored by other pass_labels.
        score = float(passed) if self.check.settings.pass_labels else rating.score
        if passed:
            return Ending(CaseOutcome.PASS, score, "passed")
        said = f"rated {point}, under {self.check.settings.min_rating}," if self.scale.ordered else "failed"
        said = f"called {point}" if self.check.settings.pass_labels else said
        return Ending(CaseOutcome.FAIL, score, f"{said} by the judge")


def _most(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) > len(flags)
