"""One judge's way through a study's rounds: the rules of each in turn, then the watch."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalkit._judges import JudgeSettings, Verdict
from evalkit._scales import Point, Scale
from evalkit._study.calibration import pool
from evalkit._study.calibration.history import held_rows, own_entries
from evalkit._study.calibration.judge_result import PostHoc, Replaced, Role, Terms
from evalkit._study.calibration.plan import plan_for
from evalkit._study.calibration.post_hoc import gold_changed
from evalkit._study.calibration.rules import Check, Outcome, Reason
from evalkit._study.calibration.verdicts import Verdicts
from evalkit._study.calibration.watch import Dip, dip
from evalkit._study.criterion import Criterion
from evalkit._study.measure import Examination, Examined, Graded, evened, gain
from evalkit._study.rounds import Round
from evalkit._study.standing.facts import gold_after, later_gold, standing
from evalkit._study.standing.rules import Facts, Rank, Standing, shortfalls
from evalkit._study.study import Study
from evalkit._study.thresholds import Thresholds
from evalkit.stats._estimate import reaches

_SOME = 30
_ALL_SEEN = (
    "Every item of this round repeats an earlier item, or is in the same cluster as one. A judge may have "
    "been tuned on those, so none of them can test it."
)


class Decision(NamedTuple):
    """What the rules made of a judge. Its statistics are those of the `rows`."""

    outcome: Outcome
    reasons: tuple[Reason, ...] = ()
    rows: Sequence[Graded] = ()
    figures: Examined = Examined()
    role: Role = Role.DECIDED
    rounds: Sequence[str | None] = ()
    measured_on: Sequence[str | None] = ()
    terms: Terms | None = None
    marks: Sequence[PostHoc] = ()
    detail: str | None = None
    # The items that it must still be given verdicts on.
    faults: Mapping[str, Verdict] = {}
    more_items: int | None = None
    decided_in: str | None = None
    watch: Dip | None = None


class Course:
    """`used` comes to hold the gold of each item that the record must have this judge's verdict on."""

    def __init__(
        self,
        study: Study,
        criterion: Criterion,
        settings: JudgeSettings,
        raised: Thresholds | None,
        tried: set[str],
    ) -> None:
        self.study, self.name, self.identity, self.raised = study, criterion.name, settings.identity(), raised
        self.found = standing(study, self.identity, criterion.name)
        self.plan = plan_for(study, criterion, self.identity, self.found, tried)
        self.scale = replace(criterion.scale, tolerance=self.plan.terms.tolerance)
        self.facing = {one: gold for one, gold in self.plan.facing.items() if gold}
        golds = [*self._watched(self.plan.held).values()] if self.plan.held else []
        if first := next(iter(self.facing), None):
            golds += gold_after(study, first.name, self.name, self.plan.terms, self.scale, ()).values()
        wanted = {key: point for gold in (*golds, *self.facing.values()) for key, point in gold.items()}
        self.verdicts = Verdicts(study, criterion, settings, wanted)
        self.used: dict[str, Point] = {}

    def decide(self) -> Decision:
        """A standing from an older wording is watched while the judge is decided afresh."""
        held = self._hold(self.plan.held) if self.plan.held else None
        fresh = self._face() if self.facing else None
        is_decided = fresh and fresh.outcome in (Outcome.GRADUATED, Outcome.NOT_GRADUATED)
        if held and not is_decided and (not fresh or Reason.FELL_BELOW_FLOOR in held.reasons):
            return held
        if fresh:
            return fresh
        if self.study.latest.is_open:
            return Decision(Outcome.UNDECIDED, detail=_ALL_SEEN, more_items=_SOME)
        detail = (
            "The question, rubric or scale was amended after the latest round was labelled, so testing a "
            "judge takes a new round of items."
        )
        return Decision(Outcome.VOID, (Reason.LABELS_INCOMPLETE,), detail=detail)

    def _face(self) -> Decision:
        plan, rows, names = self.plan, list[Graded](), list[str | None]()
        stages = {one: self._graded(one, gold) for one, gold in self.facing.items()}
        allowed = (self.study.latest.protocol.max_fault_rate or 0) * sum(map(len, stages.values()))
        # Correcting gold cannot cost a standing on other grounds than the estimates.
        keys = {row.item.task_id for row in self.found.graded}
        kept = self.found.rank is Rank.GRADUATED and all(gold.keys() <= keys for gold in self.facing.values())
        thresholds = self.raised or (plan.terms.thresholds.on_estimates if kept else plan.terms.thresholds)
        for one, stage in stages.items():
            rows, names = [*rows, *stage], [*names, one.name]
            self.used |= self.facing[one]
            if not reaches(allowed, sum(row.weight for row in rows if row.verdict.fault)):
                return _unanswered({row.item.task_id: row.verdict for row in rows if row.verdict.fault})
            self.verdicts.tolerate(self.facing[one])
            # A successor is measured on all of its predecessor's items at once.
            if len(names) == len(stages) or thresholds.max_items or not self.is_successor:
                examined = Examination(self.scale, rows, *pool.outlook(one, thresholds, len(rows)))
                if examined.assessment.outcome is not Outcome.UNDECIDED:
                    break
        rules, marks = examined.assessment, [*self.found.post_hoc] if kept else self._hindsight(names)
        if rules.outcome is Outcome.UNDECIDED:
            return Decision(
                rules.outcome, rounds=names, measured_on=names, marks=marks, more_items=rules.more_items
            )
        if rules.outcome is Outcome.VOID:
            detail = "Every item has the same label, so nothing shows whether a judge can tell items apart."
            return Decision(rules.outcome, rules.reasons, marks=marks, detail=detail)
        figures = examined.figures(self.study.items)
        decision = Decision(
            rules.outcome, rules.reasons, rows, figures, rounds=names, measured_on=names, marks=marks
        )
        return self._since(decision) if rules.graduates else decision

    @property
    def is_successor(self) -> bool:
        facts = self.found.facts
        return bool(
            self.plan.predecessor
            or (facts and facts.decided.judge.replaces and facts.terms == self.plan.terms)
        )

    def _hindsight(self, names: Collection[str | None]) -> list[PostHoc]:
        if self.plan.predecessor:
            return []
        sequential, rounds = (
            bool(self.plan.terms.thresholds.max_items),
            [r for r in self.facing if r.name in names],
        )
        changed = any(
            gold_changed(one, self.name, may_grow=sequential or self.is_successor) for one in rounds
        )
        return [PostHoc.GOLD_CHANGED] * changed

    def _since(self, decision: Decision) -> Decision:
        """What has happened to a graduate since the rounds that it has just graduated on."""
        thresholds, rounds = (
            self.plan.terms.thresholds,
            [r for r in self.facing if r.name in decision.rounds],
        )
        if self._needed_a_withdrawal(decision.rows, rounds[-1]):
            decision = decision._replace(marks=[*decision.marks, PostHoc.ANNOTATOR_WITHDRAWN])
        today = {key: gold for one in rounds for key, gold in one.labelled(self.name).items()}
        later = gold_after(self.study, rounds[-1].name, self.name, self.plan.terms, self.scale, decision.rows)
        found, stages, faults = self._watch(decision.rows, thresholds, self.scale, later, {})
        reasons = _reasons(found, self._shortfalls(decision.rows, today))
        return decision._replace(
            outcome=Outcome.NOT_GRADUATED if reasons else decision.outcome,
            reasons=reasons,
            rounds=[*dict.fromkeys([*decision.rounds, *stages])],
            watch=found,
            faults=faults,
        )

    def _needed_a_withdrawal(self, rows: Sequence[Graded], last: Round) -> bool:
        """Whether it would not have graduated on the gold that earlier rounds were recorded with."""
        over = [one for one in self.plan.facing if one.place <= last.place and not one.is_open]
        gold = {row.item.task_id: row.gold for row in rows}
        recorded = {
            k: x
            for one in over
            for k, x in one.recorded(self.name).items()
            if k in self.verdicts.kept and k not in one.seen_before
        }
        if not self.study.withdrawn or gold == gold | recorded:
            return False
        then = [
            Graded(self.study.items[key], x, self.verdicts.of(key)) for key, x in (gold | recorded).items()
        ]
        return not Examination(self.scale, then, self.plan.terms.thresholds).assessment.graduates

    def _shortfalls(self, rows: Sequence[Graded], gold: Mapping[str, Point]) -> tuple[Check, ...]:
        """On other gold than the rows have."""
        other = [row._replace(gold=gold[row.item.task_id]) for row in rows if row.item.task_id in gold]
        differs = any(gold.get(row.item.task_id, row.gold) != row.gold for row in rows)
        return shortfalls(self.scale, other, self.plan.terms.thresholds) if differs else ()

    def _watched(self, held: Standing) -> dict[Round, dict[str, Point]]:
        """The rounds on which a decided judge is measured: all since, or for information the latest."""
        assert held.facts
        later = later_gold(self.study, held.facts)
        return later if self._is_watched(held.facts) else dict([*later.items()][-1:])

    def _is_watched(self, facts: Facts) -> bool:
        """A fall is final, unless a withdrawal has removed some of its evidence."""
        return facts.decided.judge.passed and (not facts.fell or facts.withdrawal)

    def _hold(self, held: Standing) -> Decision:
        facts = held.facts
        assert facts
        judge, thresholds, later = (
            facts.decided.judge,
            facts.terms.thresholds.on_estimates,
            self._watched(held),
        )
        decision = Decision(
            Outcome.NOT_GRADUATED,
            facts.latest.judge.reasons,
            role=Role.WATCHED if self._is_watched(facts) else Role.INFORMED,
            rounds=facts.latest.judge.rounds,
            terms=facts.terms,
            marks=held.post_hoc,
            decided_in=facts.decided.record.id,
            watch=facts.latest.judge.watch,
        )
        if decision.role is Role.WATCHED:
            own = own_entries(self.study, self.identity, self.name)
            tested = {} if facts.fell else held_rows(e for e in own if e.judge.is_decided)
            found, stages, faults = self._watch(held.graded, thresholds, facts.scale, later, tested)
            reasons = _reasons(found, held.missed)
            if faults and not reasons:
                return _unanswered(faults, Role.WATCHED)
            decision = decision._replace(
                outcome=Outcome.NOT_GRADUATED if reasons else Outcome.GRADUATED,
                reasons=reasons,
                rounds=[*dict.fromkeys([*judge.measured_on, *stages])],
                marks=[
                    *held.post_hoc,
                    *[PostHoc.ANNOTATOR_WITHDRAWN] * (facts.fell and not (found and found.is_a_fall)),
                ],
                watch=found,
            )
        else:
            _, stages, faults = self._watch((), thresholds, facts.scale, later, {})
            if faults:
                return _unanswered(faults, Role.INFORMED)
        if rows := [row for stage in stages.values() for row in stage]:
            figures = Examination(facts.scale, rows, thresholds).figures(self.study.items, checked=False)
            return decision._replace(rows=rows, figures=figures, measured_on=[*stages])
        # No round has followed, so this repeats the decision, on any corrected gold.
        self.used |= {
            row.item.task_id: row.gold for row in held.graded if row.item.task_id in self.study.latest.items
        }
        figures = (
            Examination(facts.scale, held.graded, thresholds).figures(self.study.items)
            if held.corrected
            else judge
        )
        return decision._replace(
            rows=held.graded, figures=figures, measured_on=judge.measured_on, role=Role.DECIDED
        )

    def _watch(
        self,
        graduation: Sequence[Graded],
        thresholds: Thresholds,
        scale: Scale,
        rounds: Mapping[Round, dict[str, Point]],
        tested: Mapping[str | None, list[dict[str, Graded]]],
    ) -> tuple[Dip | None, dict[str | None, list[Graded]], dict[str, Verdict]]:
        """Each round in turn, from the first that has not been `tested` on today's gold.

        Returns the first fall or else the latest dip, the rows of each round, and what was left unwatched.
        """
        stages: dict[str | None, list[Graded]] = {}
        found, unanswered, is_news = None, dict[str, Verdict](), False
        for one, gold in ((one, gold) for one, gold in rounds.items() if gold):
            self.verdicts.tolerate(self.verdicts.incurable(gold))
            rows = self._graded(one, gold)
            before = ({key: row.gold for key, row in held.items()} for held in tested.get(one.name, ()))
            is_news = is_news or one is self.study.latest or gold not in before
            self.used = gold | self.used if is_news else self.used
            if missing := {key: self.verdicts.of(key) for key in gold if key not in self.verdicts.kept}:
                unanswered |= missing
                continue
            stages[one.name] = rows
            if is_news and graduation and not (found and found.is_a_fall):
                found = dip(scale, thresholds, graduation, [*stages.items()][-8:])
        return found, stages, unanswered

    def _graded(self, batch: Round, gold: Mapping[str, Point]) -> list[Graded]:
        weights, items = weights_in(batch, self.name), self.study.items
        return evened([Graded(items[key], gold[key], self.verdicts.of(key), weights[key]) for key in gold])

    def replaced(self, decision: Decision) -> Replaced | None:
        """The predecessor's verdicts are in its record, so it is not asked again."""
        if not ((before := self.plan.predecessor) and before.facts):
            again = self.is_successor and not decision.decided_in and self.found.facts
            return again.decided.judge.replaces if again else None
        identity, said = (
            before.facts.latest.judge.identity,
            {row.item.task_id: row.verdict for row in before.graded},
        )
        theirs = [row._replace(verdict=said[row.item.task_id]) for row in decision.rows]
        difference = gain(self.scale, theirs, decision.rows) if theirs else None
        return Replaced(identity=identity.id, model=identity.model, difference=difference)


def _unanswered(faults: Mapping[str, Verdict], role: Role = Role.DECIDED) -> Decision:
    return Decision(Outcome.VOID, (Reason.GRADING_FAILED,), role=role, faults=faults)


def weights_in(batch: Round, criterion: str | None) -> dict[str, float]:
    """For every item that has gold or was recorded with it."""
    return batch.weights(
        {*batch.labelled(criterion, strays=True), *(() if batch.is_open else batch.recorded(criterion))}
    )


def _reasons(found: Dip | None, missed: Iterable[Check]) -> tuple[Reason, ...]:
    fell = [Reason.FELL_BELOW_FLOOR] if found and found.is_a_fall else []
    return tuple(dict.fromkeys([*fell, *(check.reason for check in missed)]))
