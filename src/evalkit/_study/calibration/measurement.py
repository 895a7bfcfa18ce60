"""One criterion's judges against its gold: the steps, in their order."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from evalkit._judges import JudgeSettings, Verdict, load_judges
from evalkit._judges.recorded import MISSING, Given
from evalkit._readers import Table
from evalkit._study.calibration import pool
from evalkit._study.calibration.course import Course, Decision, weights_in
from evalkit._study.calibration.history import entries, verifier_verdicts
from evalkit._study.calibration.judge_result import JudgeResult, PostHoc, Role
from evalkit._study.calibration.limitations import describe_gold, limitations
from evalkit._study.calibration.obstacles import Obstacles
from evalkit._study.calibration.people import Ratings
from evalkit._study.calibration.plan import LARGE
from evalkit._study.calibration.post_hoc import Hindsight
from evalkit._study.calibration.result import CriterionResult, VerifierResult
from evalkit._study.calibration.rows import Row
from evalkit._study.calibration.rules import Outcome, Reason, study_outcome, verifier_check
from evalkit._study.calibration.verdicts import lacking, read_verdicts, require_credential
from evalkit._study.criterion import Criterion
from evalkit._study.examples import require_blind
from evalkit._study.measure import Examined, Graded, crosstab, misses
from evalkit._study.standing.rules import Standing
from evalkit._study.study import Study
from evalkit._study.true_rates import Pool, describe_pool
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._values.wording import some


class Measurement:
    """Bad input is refused on construction and by `take`, before any call is paid for.

    The outcome is that of the `leading` judges. Others are only watched.
    """

    def __init__(
        self,
        study: Study,
        criterion: Criterion,
        judges: Mapping[str, JudgeSettings],
        leading: Collection[str],
        floors: Mapping[str, float | None],
    ) -> None:
        self.study, self.criterion, self.judges, self.leading = study, criterion, judges, leading
        self.thresholds = criterion.thresholds.raised(**floors)
        raised = None if self.thresholds == criterion.thresholds else self.thresholds
        if raised and (raised.max_items or study.latest.place or not study.latest.is_open):
            raise BadInputError(
                "Leave out --agreement and --kappa: a sequential study, like any round after the first, "
                "decides each judge once, on its registered thresholds. Nothing was recorded."
            )
        self.gold = study.latest.labelled(criterion.name)
        self.weights = study.latest.weights(self.gold)
        tried = {
            e.judge.identity.id
            for e in entries(study.calibrations)
            if e.judge.replaces and e.criterion == criterion.name
        }
        identities = {judge.identity().id: judge for judge in judges.values()}
        shared = {key: Course(study, criterion, judge, raised, tried) for key, judge in identities.items()}
        self.courses = {name: shared[judge.identity().id] for name, judge in judges.items()}
        self.given: dict[str, dict[str, Given]] = {}
        self.verifier: dict[str, Verdict] = {}
        self.causes: dict[str, tuple[str, ...]] = {}
        self.decisions: dict[str, Decision] = {}

    def take(self, tables: Sequence[Table]) -> None:
        """The recorded judges' verdicts, and the verifier's."""
        verifier = self.study.latest.protocol.verifier
        expected = [name for name, judge in self.judges.items() if not judge.is_live]
        if self.leading and any(table.has("label") and not table.has("judge") for table in tables):
            expected = [name for name in expected if name in self.leading]
        self.given = read_verdicts(self.study, self.criterion, tables, [*expected, *filter(None, [verifier])])
        for name, course in self.courses.items():
            course.verdicts.take(name, self.given.get(name, {}))
        if verifier in self.given:
            self.verifier = {key: entry.verdict for key, entry in self.given[verifier].items()}
        elif verifier:
            self.verifier = verifier_verdicts(self.study, self.criterion)
            # New verdicts under a misspelt name might have stopped the line, where the old ones do not.
            if self.verifier and (
                strangers := self.given.keys() - load_judges(self.study.workspace.judges).keys()
            ):
                raise BadInputError(
                    f"The verdict file has verdicts from {some(strangers)}, which is not in judges.toml, "
                    f'and none from the verifier "{verifier}". If the name is misspelt, correct it. '
                    "Otherwise add the verifier's verdicts. Nothing was recorded."
                )

    def require_credentials(self) -> None:
        for name, course in self.courses.items():
            if course.facing and course.verdicts.pending:
                require_credential(name, self.judges[name])
                require_blind(self.study, self.judges[name])

    def verifier_gaps(self) -> list[str]:
        name = self.study.latest.protocol.verifier
        faults = {key: found for key in self.gold if (found := self.verifier.get(key, MISSING)).fault}
        return [f"{lacking(name, faults)} {self._how_to_give(name)}"] if name and faults else []

    @cached_property
    def checked(self) -> VerifierResult | None:
        """Gold against the verifier."""
        if (name := self.study.latest.protocol.verifier) is None:
            return None
        scale, rows = self.criterion.scale, self._graded(self.verifier)
        check = verifier_check(
            crosstab(scale, rows), self.thresholds, small=bool(self.study.latest.place) and len(rows) < LARGE
        )
        return VerifierResult(name=name, kappa=check.estimate, check=check, wrong=misses(scale, rows))

    def decide(self) -> None:
        """A judge that is only watched, and can no longer be reached, does not stop the others."""
        for name, course in self.courses.items():
            try:
                course.verdicts.ask()
            except (BrokenRunError, BadInputError) as error:
                if course.facing:
                    raise
                self.causes[name] = (str(error),)
            self.decisions[name] = course.decide()
            if course.verdicts.grading.messages and self.decisions[name].faults:
                self.causes[name] = course.verdicts.grading.messages

    @property
    def relied_on(self) -> set[str]:
        courses = self.courses.values()
        standings = (found for one in courses for found in (one.found, one.plan.predecessor) if found)
        decided = {found.facts.decided.record.id for found in standings if found.facts}
        # Its own study's earlier records are reached through the latest.
        sources = (e.record for one in courses for e in one.verdicts.earlier.sources.values())
        return decided | {
            record.id for record in sources if record.study != self.study.name or not self.study.latest.place
        }

    @property
    def gold_is_as_decided(self) -> bool:
        """Whether each judge's standing can be told from the records alone, while no file changes."""

        def holds(found: Standing, decision: Decision) -> bool:
            if not (decision.decided_in and found.facts):
                return not decision.rows or (
                    decision.rounds == [self.study.latest.name] and len(decision.rows) == len(self.gold)
                )
            return not (found.corrected or found.lost) and found.gold == found.facts.decided.part.gold

        return self.study.latest.is_open and all(
            holds(self.courses[name].found, one) for name, one in self.decisions.items()
        )

    def result(self, obstacles: Obstacles, now: datetime, *, stopped: bool) -> CriterionResult:
        study, criterion, protocol = self.study, self.criterion, self.study.latest.protocol
        hindsight = Hindsight(
            study, criterion, [one.identity for one in self.courses.values() if one.plan.is_new]
        )
        halt = Decision(Outcome.VOID, tuple(obstacles)) if obstacles else None
        halt = Decision(Outcome.STOP_THE_LINE, (Reason.VERIFIER_KAPPA,)) if stopped else halt
        judges = {
            name: self._judged(name, halt or self.decisions[name], hindsight, now) for name in self.judges
        }
        outcome = (
            halt.outcome if halt else study_outcome(judges[name].outcome for name in self.leading or judges)
        )
        is_void = all(judge.outcome is Outcome.VOID for judge in judges.values())
        gold = None if is_void else describe_gold(study, criterion)
        said = [*protocol.limitations, *(limitations(study, criterion, gold, judges) if gold else ())]
        if gold and protocol.verifier and protocol.verifier not in self.given:
            said.append(
                f"The verifier {protocol.verifier} gave no new verdicts, so those of an earlier calibration "
                "were used."
            )
        voiding = (
            reason for judge in judges.values() for reason in judge.reasons if judge.outcome is outcome
        )
        return CriterionResult(
            question=criterion.question,
            scale=criterion.scale.written,
            ordered=criterion.scale.ordered,
            tolerance=criterion.scale.tolerance,
            outcome=outcome,
            reasons=tuple(dict.fromkeys(voiding)) if halt or outcome is Outcome.VOID else (),
            details=tuple(detail for found in obstacles.values() for detail in found),
            gold=gold,
            verifier=gold and self.checked,
            annotators=self._ratings.pairs() if gold else (),
            ceiling=gold and self._ratings.ceiling(),
            pool=self._pool(judges) if gold and self.gold else None,
            limitations=tuple(said),
            judges=judges,
            thresholds=self.thresholds,
            registered_thresholds=None if self.thresholds == criterion.thresholds else criterion.thresholds,
        )

    def _pool(self, judges: Mapping[str, JudgeResult]) -> Pool | None:
        """Its groups count a judge's verdicts against gold, so they wait until that judge is decided."""
        if not (drawn := pool.sample_of(self.study.latest, self.criterion.name)):
            return None
        found = describe_pool(drawn)
        own = [judge for judge in judges.values() if judge.identity.id == found.identity] or judges.values()
        return found if any(judge.is_decided for judge in own) else found.model_copy(update={"groups": ()})

    @cached_property
    def _ratings(self) -> Ratings:
        return Ratings(self.study, self.criterion, self.weights)

    def rows(self) -> list[Row]:
        """The latest round's, and those of earlier ones on which a judge was measured now."""
        study, name, gold = self.study, self.criterion.name, dict(self.gold)
        deciding = {
            judge: {row.item.task_id for row in one.rows}
            for judge, one in self.decisions.items()
            if one.rows and not one.decided_in
        }
        # An item's row has the gold that decided a judge, if any did.
        for judge in sorted(self.courses, key=deciding.__contains__):
            gold |= self.courses[judge].used
        rows = []
        for batch in study.rounds:
            keys = sorted(batch.items & gold.keys())
            weights = weights_in(batch, name) if keys and batch.draw else {}
            for item in map(study.items.__getitem__, keys):
                key, verdicts = item.task_id, {}
                for judge, course in self.courses.items():
                    if key in course.verdicts.kept and key in (
                        course.used if self.decisions else course.verdicts.gold
                    ):
                        aside = {"aside": True} if key not in deciding.get(judge, gold) else {}
                        verdicts[judge] = course.verdicts.kept[key].stored() | aside
                verifier = self.verifier.get(key, MISSING).point
                groups = (item.shows, item.family, item.stratum, item.cluster)
                rows.append(
                    Row(key, *groups, gold[key], verifier, verdicts, name, weights.get(key), batch.name)
                )
        return rows

    def _judged(self, name: str, decision: Decision, hindsight: Hindsight, now: datetime) -> JudgeResult:
        course, latest = self.courses[name], self.study.latest
        verdicts, plan, found = course.verdicts, course.plan, course.found
        used = [verdicts.kept[key] for key in (course.used if self.decisions else ()) if key in verdicts.kept]
        free_look = hindsight.is_free_look(course.identity)
        marks = {
            PostHoc.IDENTITY_NOT_REGISTERED: course.identity.id in hindsight.unregistered and not free_look,
            **dict.fromkeys([*decision.marks, *(() if decision.terms else plan.marks)], True),
        }
        if latest in course.facing and not (course.is_successor or decision.terms):
            marks[PostHoc.ITEMS_USED_BEFORE] = (
                marks.get(PostHoc.ITEMS_USED_BEFORE) or hindsight.items_used_before
            )
        if any(kept.read_again for kept in verdicts.kept.values()):
            marks[PostHoc.VERDICTS_READ_AGAIN] = True
        drifted = bool(decision.rows and found.facts and found.facts.drifted_in)
        points = {row.item.task_id: row.verdict.point for row in decision.rows}
        # The misses of a judge that has failed would help to tune another on these items.
        shown = [
            row
            for row in decision.rows
            if decision.role is Role.DECIDED
            or (decision.role is Role.WATCHED and row.item.task_id in latest.items)
        ]
        return JudgeResult(
            **{key: getattr(decision.figures, key) for key in Examined.model_fields if key != "reasons"},
            outcome=Outcome.NOT_GRADUATED if drifted else decision.outcome,
            reasons=tuple(dict.fromkeys([*decision.reasons, *[Reason.JUDGE_DRIFTED] * drifted])),
            detail=f"{lacking(name, decision.faults)} {self._how_to_give(name)}"
            if decision.faults
            else decision.detail,
            identity=course.identity,
            post_hoc=any(marks.values()),
            post_hoc_reasons=tuple(mark for mark in PostHoc if marks.get(mark)),
            free_look=free_look and bool(used),
            judges_itself=latest.protocol.has_subject(self.judges[name].model),
            more_items=decision.more_items,
            alt_test=self._ratings.alt_test(points) if points else None,
            wrong=misses(course.scale, shown),
            served_models=tuple(sorted({model for kept in used if (model := kept.verdict.served_model)})),
            usage=verdicts.grading.usage,
            verdicts_from=min((kept.at or now for kept in used), default=None),
            decided_in=decision.decided_in,
            files=verdicts.files,
            role=decision.role,
            rounds=tuple(decision.rounds or [latest.name]),
            measured_on=tuple(decision.measured_on or [latest.name]),
            terms=decision.terms or plan.terms,
            watch=decision.watch,
            replaces=course.replaced(decision),
        )

    def _graded(self, verdicts: Mapping[str, Verdict]) -> list[Graded]:
        items = self.study.items
        return [Graded(items[key], gold, verdicts[key], self.weights[key]) for key, gold in self.gold.items()]

    def _how_to_give(self, name: str) -> str:
        if name in self.judges and self.judges[name].is_live:
            return "The next calibration asks for just those."
        if self.given and name not in self.given:
            return (
                f"The file has verdicts from {some(self.given)}, and none from {name}. Check the names in "
                "its `judge` column."
            )
        return "Give them with --verdicts."
