"""One criterion's judges against its gold: the steps, in their order."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from evalkit._judges import JudgeSettings, Usage, Verdict, load_judges
from evalkit._judges.recorded import MISSING, Given
from evalkit._readers import Table
from evalkit._study.calibration import pool
from evalkit._study.calibration.history import History
from evalkit._study.calibration.judge_result import JudgeResult, PostHoc
from evalkit._study.calibration.limitations import describe_gold, limitations
from evalkit._study.calibration.obstacles import Obstacles
from evalkit._study.calibration.people import Ratings
from evalkit._study.calibration.post_hoc import Hindsight
from evalkit._study.calibration.result import CriterionResult, VerifierResult
from evalkit._study.calibration.rows import Row
from evalkit._study.calibration.rules import Outcome, Outlook, Reason, study_outcome, verifier_check
from evalkit._study.calibration.verdicts import Verdicts, lacking, read_verdicts, require_credential
from evalkit._study.criterion import Criterion
from evalkit._study.measure import Examination, Graded, crosstab, misses
from evalkit._study.thresholds import FEWEST_ITEMS
from evalkit._study.true_rates import describe_pool
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit.stats._estimate import reaches


class Measurement:
    """Bad input is refused on construction and by `take`, before any call is paid for."""

    def __init__(
        self,
        history: History,
        criterion: Criterion,
        judges: Mapping[str, JudgeSettings],
        floors: Mapping[str, float | None],
    ) -> None:
        self.history, self.study, self.criterion, self.judges = history, history.study, criterion, judges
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
        shared = {key: Verdicts(history, criterion, judge, self.gold) for key, judge in identities.items()}
        self.verdicts = {name: shared[judge.identity().id] for name, judge in judges.items()}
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
            self.verifier = {
                k: Verdict.of(v) for k, v in self.history.verifier_verdicts(self.criterion).items()
            }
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
            if verdicts.pending and not self._decision(name):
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

    def result(self, obstacles: Obstacles, *, stopped: bool) -> CriterionResult:
        identities = [verdicts.identity for verdicts in self.verdicts.values()]
        self.hindsight = Hindsight(self.history, self.criterion, None if obstacles else self.gold, identities)
        if obstacles:
            details = tuple(detail for found in obstacles.values() for detail in found)
            return self._halted(Outcome.VOID, tuple(obstacles)).model_copy(update={"details": details})
        verifier = self.study.protocol.verifier
        if stopped:
            result = self._halted(Outcome.STOP_THE_LINE, (Reason.VERIFIER_KAPPA,))
        else:
            result = self._halted(Outcome.VOID, (Reason.GRADING_FAILED,))
            judges = {name: self._judged(name, judge) for name, judge in result.judges.items()}
            if (outcome := study_outcome(judge.outcome for judge in judges.values())) is Outcome.VOID:
                return result.model_copy(update={"judges": judges})
            result = result.model_copy(update={"judges": judges, "outcome": outcome, "reasons": ()})
        gold = describe_gold(self.study, self.criterion)
        said = [*result.limitations, *limitations(self.study, self.criterion, gold, result.judges)]
        if verifier and verifier not in self.given:
            said.append(f"The verdicts of the verifier, {verifier}, are those of an earlier calibration.")
        return result.model_copy(
            update={
                "gold": gold,
                "verifier": self.checked,
                "annotators": self._ratings.pairs(),
                "ceiling": self._ratings.ceiling(),
                "pool": (drawn := pool.sample_of(self.study, self.criterion)) and describe_pool(drawn),
                "limitations": tuple(said),
            }
        )

    @cached_property
    def _ratings(self) -> Ratings:
        return Ratings(self.study, self.criterion, self.weights)

    def rows(self) -> list[Row]:
        return [
            Row(
                key,
                self.history.views[key],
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

    def _halted(self, outcome: Outcome, reasons: tuple[Reason, ...]) -> CriterionResult:
        """A result in which no judge has been measured."""
        criterion, judges = self.criterion, {}
        for name, verdicts in self.verdicts.items():
            marks = self.hindsight.reasons(verdicts.identity)
            if any(kept.read_again for kept in verdicts.kept.values()):
                marks.append(PostHoc.VERDICTS_READ_AGAIN)
            judges[name] = JudgeResult(
                outcome=outcome,
                reasons=reasons,
                identity=verdicts.identity,
                post_hoc=bool(marks),
                post_hoc_reasons=tuple(marks),
                free_look=self._took_the_look(verdicts),
                judges_itself=self.study.protocol.has_subject(self.judges[name].model),
            )
        return CriterionResult(
            question=criterion.question,
            scale=criterion.scale.written,
            tolerance=criterion.scale.tolerance,
            outcome=outcome,
            reasons=reasons,
            limitations=self.study.protocol.limitations,
            judges=judges,
            thresholds=self.thresholds,
            registered_thresholds=None if self.thresholds == criterion.thresholds else criterion.thresholds,
        )

    def _took_the_look(self, verdicts: Verdicts) -> bool:
        faced = any(key in verdicts.kept for key in self.hindsight.gold or ())
        return faced and self.hindsight.is_free_look(verdicts.identity)

    def _decision(self, name: str) -> JudgeResult | None:
        """A decided judge stays decided."""
        identity = self.verdicts[name].identity
        return self.history.decision(identity, self.criterion, self.gold) if self.sequential else None

    def _judged(self, name: str, judge: JudgeResult) -> JudgeResult:
        if decided := self._decision(name):
            self.history.relied_on.add(str(decided.decided_in))
            # A merge can show that a look was not free after all.
            marks = tuple(dict.fromkeys([*decided.post_hoc_reasons, *judge.post_hoc_reasons]))
            fields = dict(decided) | {"usage": Usage(), "post_hoc": bool(marks), "post_hoc_reasons": marks}
        else:
            fields = self._measured(name)
        judge = judge.model_copy(update=fields)
        if judge.agreement and any(r.study == self.study.name for r in self.history.drifts(judge.identity)):
            reasons = tuple(dict.fromkeys([*judge.reasons, Reason.JUDGE_DRIFTED]))
            return judge.model_copy(update={"outcome": Outcome.NOT_GRADUATED, "reasons": reasons})
        return judge

    def _measured(self, name: str) -> dict[str, Any]:
        verdicts = self.verdicts[name]
        usage = verdicts.ask()
        used = [verdicts.kept[key] for key in self.gold if key in verdicts.kept]
        fields: dict[str, Any] = {
            "usage": usage,
            "free_look": self._took_the_look(verdicts),
            "served_models": tuple(sorted({m for kept in used if (m := kept.verdict.served_model)})),
            "verdicts_from": min((kept.at or self.history.now for kept in used), default=None),
        }
        faults = verdicts.faulty()
        weight = sum(self.weights[key] for key in faults)
        if not reaches(self.study.protocol.max_fault_rate or 0, weight / sum(self.weights.values())):
            self.history.causes[name] = tuple(verdicts.messages)
            live = self.judges[name].is_live
            way_out = "Calibrate again to retry just those." if live else self._how_to_give(name)
            return fields | {"detail": f"{lacking(name, faults)} {way_out}"}
        verdicts.tolerate()
        rows = self._graded({key: kept.verdict for key, kept in verdicts.kept.items()})
        shares = pool.family_shares(self.study, most) if (most := self.thresholds.max_items) else None
        thresholds = self.thresholds
        if most and self.study.draw and len(self.study.drawn) == self.study.draw.n:
            # The pool is used up, so this look is the last.
            thresholds = thresholds.model_copy(update={"max_items": min(most, max(len(rows), FEWEST_ITEMS))})
        draw, scale = self.study.draw, self.criterion.scale
        undrawn = (
            (draw.n - len(self.study.drawn)) * (1 - (self.study.protocol.dev_share or 0))
            if draw
            else math.inf
        )
        found = Examination(scale, rows, thresholds, Outlook(shares or {}, undrawn=undrawn))
        fields |= {
            "outcome": found.assessment.outcome,
            "reasons": (),
            "more_items": found.assessment.more_items,
        }
        if fields["outcome"] is not Outcome.UNDECIDED:
            fields |= dict(found.figures(self.study.items), wrong=misses(scale, rows))
            fields["alt_test"] = self._ratings.alt_test({row.item.task_id: row.verdict.point for row in rows})
        return fields

    def _graded(self, verdicts: Mapping[str, Verdict]) -> list[Graded]:
        items = self.study.items
        return [Graded(items[key], gold, verdicts[key], self.weights[key]) for key, gold in self.gold.items()]

    def _how_to_give(self, name: str) -> str:
        if self.given and name not in self.given:
            return f"The verdict files name only {some(self.given)}."
        return "Give them with --verdicts."
