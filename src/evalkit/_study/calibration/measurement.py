"""One criterion's judges against its gold: the steps, in their order."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from evalkit._judges import JudgeSettings, Verdict, load_judges
from evalkit._judges.recorded import MISSING, Given
from evalkit._readers import Table
from evalkit._study.calibration import pool
from evalkit._study.calibration.history import verifier_verdicts
from evalkit._study.calibration.judge_result import JudgeResult, PostHoc
from evalkit._study.calibration.limitations import describe_gold, limitations
from evalkit._study.calibration.obstacles import Obstacles
from evalkit._study.calibration.people import Ratings
from evalkit._study.calibration.post_hoc import Hindsight
from evalkit._study.calibration.result import CriterionResult, VerifierResult
from evalkit._study.calibration.rows import Row
from evalkit._study.calibration.rules import Outcome, Reason, study_outcome, verifier_check
from evalkit._study.calibration.verdicts import Verdicts, lacking, read_verdicts, require_credential
from evalkit._study.criterion import Criterion
from evalkit._study.measure import Examination, Examined, Graded, crosstab, misses
from evalkit._study.standing.facts import standing
from evalkit._study.standing.rules import Rank
from evalkit._study.study import Study
from evalkit._study.thresholds import FEWEST_ITEMS
from evalkit._study.true_rates import describe_pool
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit.stats._estimate import reaches


class Decision(NamedTuple):
    """What the rules made of one judge's `rows`. If it is `kept`, it confirms the judge's standing."""

    outcome: Outcome
    reasons: tuple[Reason, ...] = ()
    rows: Sequence[Graded] = ()
    figures: Examined = Examined()
    detail: str | None = None
    more_items: int | None = None
    decided_in: str | None = None
    kept: bool = False


class Measurement:
    """Bad input is refused on construction and by `take`, before any call is paid for."""

    def __init__(
        self,
        study: Study,
        criterion: Criterion,
        judges: Mapping[str, JudgeSettings],
        floors: Mapping[str, float | None],
        now: datetime,
    ) -> None:
        self.now = now
        self.study, self.criterion, self.judges = study, criterion, judges
        self.thresholds = criterion.thresholds.raised(**floors)
        self.sequential = self.thresholds.decide_on == "sequential"
        if self.sequential and self.thresholds != criterion.thresholds:
            raise BadInputError(
                "A sequential study decides each judge once, on its registered floors, so none can be "
                "raised for one run. Nothing was recorded."
            )
        gold = self.study.gold_of(criterion.name)
        self.gold = {
            key: label for key in sorted(self.study.holdout) if (label := gold[key].label) is not None
        }
        self.weights = pool.weights(self.study, self.gold)
        identities = {judge.identity().id: judge for judge in judges.values()}
        shared = {key: Verdicts(study, criterion, judge, self.gold) for key, judge in identities.items()}
        self.verdicts = {name: shared[judge.identity().id] for name, judge in judges.items()}
        self.standings = {
            name: standing(study, one.identity, criterion.name) for name, one in self.verdicts.items()
        }
        self.given: dict[str, dict[str, Given]] = {}
        self.verifier: dict[str, Verdict] = {}

    def take(self, tables: Sequence[Table]) -> None:
        """The recorded judges' verdicts, and the verifier's."""
        verifier = self.study.protocol.verifier
        expected = [name for name, judge in self.judges.items() if not judge.is_live]
        self.given = read_verdicts(self.study, self.criterion, tables, [*expected, *filter(None, [verifier])])
        for name, verdicts in self.verdicts.items():
            verdicts.take(name, self.given.get(name, {}))
        if verifier in self.given:
            self.verifier = {key: entry.verdict for key, entry in self.given[verifier].items()}
        elif verifier:
            self.verifier = verifier_verdicts(self.study, self.criterion)
            # New verdicts under a misspelt name might have stopped the line, where the old ones do not.
            if self.verifier and (
                strangers := self.given.keys() - load_judges(self.study.workspace.judges).keys()
            ):
                raise BadInputError(
                    f"The verdicts name {some(strangers)}, which judges.toml lacks, and not the verifier, "
                    f'"{verifier}". Correct the name, or give its verdicts too. Nothing was recorded.'
                )

    def require_credentials(self) -> None:
        for name, verdicts in self.verdicts.items():
            if verdicts.pending and not self._stays_decided(name):
                require_credential(name, self.judges[name])

    def verifier_gaps(self) -> list[str]:
        name = self.study.protocol.verifier
        faults = {key: found for key in self.gold if (found := self.verifier.get(key, MISSING)).fault}
        return [f"{lacking(name, faults)} {self._how_to_give(name)}"] if name and faults else []

    @cached_property
    def checked(self) -> VerifierResult | None:
        """Gold against the verifier."""
        if (name := self.study.protocol.verifier) is None:
            return None
        scale, rows = self.criterion.scale, self._graded(self.verifier)
        check = verifier_check(crosstab(scale, rows), self.thresholds)
        return VerifierResult(name=name, kappa=check.estimate, check=check, wrong=misses(scale, rows))

    def ask(self) -> None:
        """The live judges. Faults that the study tolerates then stand as wrong answers."""
        for name, verdicts in self.verdicts.items():
            if not self._stays_decided(name):
                verdicts.ask()
                weight = sum(self.weights[key] for key in verdicts.faulty()) / sum(self.weights.values())
                if reaches(self.study.protocol.max_fault_rate or 0, weight):
                    verdicts.tolerate()

    @property
    def relied_on(self) -> set[str]:
        return {record for verdicts in self.verdicts.values() for record in verdicts.earlier.sources}

    def result(self, obstacles: Obstacles, *, stopped: bool) -> CriterionResult:
        study, criterion, verifier = self.study, self.criterion, self.study.protocol.verifier
        identities = [verdicts.identity for verdicts in self.verdicts.values()]
        hindsight = Hindsight(study, criterion, None if obstacles else self.gold, identities)
        halt = Decision(Outcome.VOID, tuple(obstacles)) if obstacles else None
        halt = Decision(Outcome.STOP_THE_LINE, (Reason.VERIFIER_KAPPA,)) if stopped else halt
        judges = {name: self._judged(name, halt or self._decision(name), hindsight) for name in self.judges}
        outcome = halt.outcome if halt else study_outcome(judge.outcome for judge in judges.values())
        gold = None if outcome is Outcome.VOID else describe_gold(study, criterion)
        said = [*study.protocol.limitations, *(limitations(study, criterion, gold, judges) if gold else ())]
        if gold and verifier and verifier not in self.given:
            said.append(f"The verdicts of the verifier, {verifier}, are those of an earlier calibration.")
        return CriterionResult(
            question=criterion.question,
            scale=criterion.scale.written,
            ordered=criterion.scale.ordered,
            tolerance=criterion.scale.tolerance,
            outcome=outcome,
            reasons=halt.reasons if halt else () if gold else (Reason.GRADING_FAILED,),
            details=tuple(detail for found in obstacles.values() for detail in found),
            gold=gold,
            verifier=gold and self.checked,
            annotators=self._ratings.pairs() if gold else (),
            ceiling=gold and self._ratings.ceiling(),
            pool=gold and (drawn := pool.sample_of(study, criterion)) and describe_pool(drawn),
            limitations=tuple(said),
            judges=judges,
            thresholds=self.thresholds,
            registered_thresholds=None if self.thresholds == criterion.thresholds else criterion.thresholds,
        )

    @cached_property
    def _ratings(self) -> Ratings:
        return Ratings(self.study, self.criterion, self.weights)

    def rows(self) -> list[Row]:
        return [
            Row(
                key,
                item.shows,
                item.family,
                item.stratum,
                item.cluster,
                gold,
                self.verifier.get(key, MISSING).point,
                {
                    name: found.kept[key].stored()
                    for name, found in self.verdicts.items()
                    if key in found.kept
                },
                self.criterion.name,
                self.weights[key] if self.study.draw else None,
            )
            for key, gold in self.gold.items()
            for item in [self.study.items[key]]
        ]

    def _stays_decided(self, name: str) -> bool:
        """A sequential decision stands while its gold does, or is corrected harmlessly."""
        found = self.standings[name]
        unchanged = all(self.gold.get(row.item.task_id) == row.gold for row in found.graded)
        return self.sequential and bool(found.graded) and unchanged and not found.missed

    def _decision(self, name: str) -> Decision:
        verdicts, found, scale = self.verdicts[name], self.standings[name], self.criterion.scale
        if found.facts and self._stays_decided(name):
            judge = found.facts.decided.judge
            thresholds = self.thresholds.on_estimates if found.corrected else self.thresholds
            figures = (
                Examination(scale, found.graded, thresholds).figures(self.study.items)
                if found.corrected
                else judge
            )
            return Decision(
                judge.outcome,
                judge.reasons,
                found.graded,
                figures,
                decided_in=found.facts.decided.record.id,
                kept=True,
            )
        if verdicts.pending:
            way_out = (
                "Calibrate again to retry just those."
                if verdicts.settings.is_live
                else self._how_to_give(name)
            )
            return Decision(
                Outcome.VOID, (Reason.GRADING_FAILED,), detail=f"{lacking(name, verdicts.faulty())} {way_out}"
            )
        rows, thresholds = (
            self._graded({key: kept.verdict for key, kept in verdicts.kept.items()}),
            self.thresholds,
        )
        # Correcting gold cannot cost a standing on other grounds than the estimates.
        kept = found.rank is Rank.GRADUATED and self.gold.keys() <= {row.item.task_id for row in found.graded}
        if kept and thresholds == self.criterion.thresholds:
            thresholds = thresholds.on_estimates
        outlook = pool.outlook(self.study, thresholds)
        if thresholds.max_items and not outlook.undrawn:
            # The pool is used up, so this look is the last.
            thresholds = thresholds.model_copy(
                update={"max_items": min(thresholds.max_items, max(len(rows), FEWEST_ITEMS))}
            )
        examined = Examination(scale, rows, thresholds, outlook)
        if (rules := examined.assessment).outcome is Outcome.UNDECIDED:
            return Decision(rules.outcome, more_items=rules.more_items)
        return Decision(rules.outcome, rules.reasons, rows, examined.figures(self.study.items), kept=kept)

    def _judged(self, name: str, decision: Decision, hindsight: Hindsight) -> JudgeResult:
        verdicts, found, scale = self.verdicts[name], self.standings[name], self.criterion.scale
        marks = [
            mark
            for mark in hindsight.reasons(verdicts.identity)
            if not decision.kept or mark is not PostHoc.GOLD_CHANGED
        ]
        marks += found.post_hoc if decision.kept else ()
        if any(kept.read_again for kept in verdicts.kept.values()):
            marks.append(PostHoc.VERDICTS_READ_AGAIN)
        used = [verdicts.kept[key] for key in hindsight.gold or () if key in verdicts.kept]
        drifted = bool(decision.rows and found.facts and found.facts.drifted_in)
        points = {row.item.task_id: row.verdict.point for row in decision.rows}
        figures = {key: getattr(decision.figures, key) for key in Examined.model_fields if key != "reasons"}
        return JudgeResult(
            **figures,
            outcome=Outcome.NOT_GRADUATED if drifted else decision.outcome,
            reasons=tuple(dict.fromkeys([*decision.reasons, *[Reason.JUDGE_DRIFTED] * drifted])),
            detail=decision.detail,
            identity=verdicts.identity,
            post_hoc=bool(marks),
            post_hoc_reasons=tuple(dict.fromkeys(marks)),
            free_look=bool(used) and hindsight.is_free_look(verdicts.identity),
            judges_itself=self.study.protocol.has_subject(self.judges[name].model),
            more_items=decision.more_items,
            alt_test=self._ratings.alt_test(points) if points else None,
            wrong=misses(scale, decision.rows),
            served_models=tuple(sorted({model for kept in used if (model := kept.verdict.served_model)})),
            usage=verdicts.grading.usage,
            verdicts_from=min((kept.at or self.now for kept in used), default=None),
            decided_in=decision.decided_in,
            files=verdicts.files,
        )

    def _graded(self, verdicts: Mapping[str, Verdict]) -> list[Graded]:
        items = self.study.items
        return [Graded(items[key], gold, verdicts[key], self.weights[key]) for key, gold in self.gold.items()]

    def _how_to_give(self, name: str) -> str:
        if self.given and name not in self.given:
            return f"The verdict files name only {some(self.given)}."
        return "Give them with --verdicts."
