"""The items that a try may look at, and a judge's verdicts on them."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from evalkit._judges import Fault, Grading, Judge, JudgeSettings, Usage, Verdict, grade, load_judges
from evalkit._judges.recorded import MISSING, check_criteria
from evalkit._readers import Table
from evalkit._scales import Point
from evalkit._study.calibration.history import earlier_verdicts
from evalkit._study.calibration.rules import Outlook, Reason
from evalkit._study.calibration.verdicts import read_verdicts
from evalkit._study.changes import changed_evidence
from evalkit._study.criterion import Criterion
from evalkit._study.develop.result import TriedJudge
from evalkit._study.develop.versions import Kept
from evalkit._study.examples import require_blind, shown_to
from evalkit._study.gold import State
from evalkit._study.measure import NO_FAMILY, Examination, Graded
from evalkit._study.standing.cache import trusted_since
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError, BrokenRunError, DamagedEvidenceError
from evalkit._values.item_view import ItemView
from evalkit._values.wording import count, some
from evalkit.stats._estimate import reaches


class Entrant(NamedTuple):
    name: str
    settings: JudgeSettings
    cached: bool = True


def entrant(study: Study, judge: str | Judge) -> Entrant:
    if isinstance(judge, str):
        return Entrant(judge, study.protocol.admit(judge, load_judges(study.workspace.judges)))
    name = judge._settings.model
    return Entrant(name, study.protocol.admit(name, {name: judge._settings}), not judge._is_object)


def is_unanswered(verdict: Verdict) -> bool:
    return verdict.fault in (Fault.missing, Fault.unavailable, Fault.timed_out)


class Bench:
    """Bad input is refused on construction, before any call is paid for."""

    def __init__(
        self, study: Study, criterion: Criterion, entrants: Sequence[Entrant], tables: Sequence[Table]
    ) -> None:
        self.study, self.criterion = study, criterion
        self.notes: list[str] = []
        open_items, examples = self._open_items(), set[str]()
        for one in entrants:
            one.settings.ready()
            require_blind(study, one.settings)
            examples |= shown_to(study, one.settings)
        self.gold = self._gold(open_items, examples)
        recorded = [one.name for one in entrants if not one.settings.is_live]
        check_criteria(tables, study.protocol.by_criterion)
        self.given = read_verdicts(study, criterion, tables, recorded) if recorded else {}
        for name in recorded:
            if not self.gold.keys() & self.given.get(name, {}):
                named = f" The file has verdicts only from {some(self.given)}." if self.given else ""
                raise BadInputError(
                    f'The judge "{name}" is recorded, so its verdicts come from a file, and there is none '
                    f"for these items. Give them with --verdicts FILE.{named}"
                )
        if tables and not recorded:
            raise BadInputError(
                f'evalkit calls the judge "{entrants[0].name}" itself, so its verdicts cannot come from a '
                "file. Leave out --verdicts."
            )

    def _open_items(self) -> set[str]:
        study = self.study
        study.require_items()
        # An edited cluster would move an item out of the hold-out.
        if changes := changed_evidence(study):
            raise DamagedEvidenceError(changes[0])
        if study.is_split:
            return study.dev
        rows = (row for calibration in study.latest.shown for row in calibration.shown_rows())
        if not (shown := {row.task_id for row in rows if row.criterion == self.criterion.name}):
            raise BadInputError(
                f'"{study.name}" has no dev share: all of its items are kept unseen to test a judge, so '
                f"none is free to practise on. Add some with `evalkit pack {shlex.quote(study.name)} POOL "
                "--pilot --sample 40` and label them, or calibrate first."
            )
        self.notes.append(
            "A calibration measured these items. A judge that you tune on them needs a new round."
        )
        return shown

    def _gold(self, open_items: set[str], examples: set[str]) -> dict[str, Point]:
        study, found = self.study, self.study.gold_of(self.criterion.name)
        gold = {
            key: label for key in sorted(open_items - examples) if (label := found[key].label) is not None
        }
        waiting = sum(found[key].state in (State.INCOMPLETE, State.UNRESOLVED) for key in open_items)
        if not gold:
            raise BadInputError(
                f'None of the {count(len(open_items - examples), "dev item")} of "{study.name}" has a final '
                f"label{self.criterion.place} yet, so there is nothing to compare a judge with. Label them "
                f"with `evalkit label {shlex.quote(study.name)}`, and resolve any disagreements with "
                "`evalkit audit`."
            )
        if waiting:
            self.notes.append(
                f"This leaves out {count(waiting, 'item')}, for lack of labels or because the annotators "
                "disagree."
            )
        if examples:
            self.notes.append(
                f"This leaves out {count(len(examples), 'item')} that the judge's prompt shows as examples."
            )
        if len(only := {self.criterion.scale.word(point) for point in gold.values()}) == 1:
            self.notes.append(
                f'Every item is labelled "{some(only)}", so κ and α are undefined, and a judge that always '
                "says so looks perfect. Add items that deserve another label."
            )
        if old := sum(
            any(map(study.is_outdated, study.labels.live(key, self.criterion.name))) for key in gold
        ):
            self.notes.append(
                f"{count(old, 'item has', 'items have')} labels from an older question or rubric."
            )
        if self._is_drawn(gold):
            self.notes.append(
                "These items were drawn from a pool. Passing or failing is decided on figures that are "
                "weighted to that pool, as in a calibration. The table has the plain figures."
            )
        return gold

    def ask(
        self, judge: Entrant, views: Sequence[ItemView], *, fresh: bool = False, cached_only: bool = False
    ) -> Grading:
        cache = self.study.workspace.cache if judge.cached else None
        since, scale = trusted_since(self.study.ledger, judge.settings.identity()), self.criterion.scale
        return grade(
            judge.settings,
            views,
            cache=cache,
            scale=scale,
            fresh=fresh,
            keep_reasons=True,
            since=since,
            cached_only=cached_only,
        )

    def rival(self, judge: Entrant) -> Grading:
        """The judge to compare with may be a retired model, of which the cache and the records are left."""
        if not judge.settings.is_live:
            return self.grading(judge)
        views, cause = [self.study.items[key].view() for key in self.gold], None
        try:
            grading = self.ask(judge, views)
        except (BrokenRunError, BadInputError) as error:
            grading, cause = self.ask(judge, views, cached_only=True), str(error)
        kept = earlier_verdicts(self.study, judge.settings.identity(), self.criterion).verdicts
        verdicts = tuple(
            next(iter(kept[key].values())).verdict if verdict.fault and key in kept else verdict
            for key, verdict in zip(self.gold, grading.verdicts, strict=True)
        )
        if (missing := sum(map(is_unanswered, verdicts))) or cause:
            self.notes.append(
                f"{judge.name} did not answer ({cause or '; '.join(grading.messages)}), so its earlier "
                f"verdicts were used. It has none on {missing:,} of {count(len(verdicts), 'item')}, which "
                f"the comparison leaves out."
            )
        return grading.model_copy(update={"verdicts": verdicts})

    def remembered(self, version: Kept) -> Grading:
        verdicts = tuple(version.verdicts.get(key, MISSING) for key in self.gold)
        if missing := sum(map(is_unanswered, verdicts)):
            self.notes.append(
                f"The comparison leaves out {count(missing, 'item')} on which {version.name} has no verdict."
            )
        return Grading(verdicts=verdicts, usage=Usage())

    def grading(self, judge: Entrant) -> Grading:
        if judge.settings.is_live:
            return self._explained(
                judge, self.ask(judge, [self.study.items[key].view() for key in self.gold])
            )
        entries = [self.given[judge.name].get(key) for key in self.gold]
        verdicts = tuple(entry.verdict if entry else MISSING for entry in entries)
        faults = Counter(verdict.fault for verdict in verdicts if verdict.fault)
        return Grading(
            verdicts=verdicts,
            usage=Usage(),
            reasons=tuple(entry and entry.reason for entry in entries),
            messages=tuple(
                f"{count(n, 'verdict is', 'verdicts are')} {fault}" for fault, n in faults.items()
            ),
        )

    def _explained(self, judge: Entrant, grading: Grading) -> Grading:
        """A draw caches verdicts without their reasons, so a miss is asked again for one."""
        rows, reasons = self.rows(grading), [*grading.reasons]
        lost = [
            n for n, row in enumerate(rows) if reasons[n] is None and not row.is_right(self.criterion.scale)
        ]
        if not lost or not judge.settings.has_credential():
            return grading
        # Under another identity, so that the answer is cached but never replaces the first verdict.
        twin = judge.settings.model_copy(update={"version": f"{judge.settings.version}, for its reasons"})
        again = self.ask(judge._replace(settings=twin), [self.view(rows[n]) for n in lost])
        for n, verdict, reason in zip(lost, again.verdicts, again.reasons, strict=True):
            same = verdict.point == rows[n].verdict.point
            reasons[n] = (
                reason
                if same
                else "(No reason was stored. Asked again, the judge did not repeat this verdict.)"
            )
        return grading.model_copy(
            update={"reasons": reasons, "usage": Usage.total([grading.usage, again.usage])}
        )

    def rows(self, grading: Grading) -> list[Graded]:
        pairs = zip(self.gold.items(), grading.verdicts, strict=True)
        return [Graded(self.study.items[key], gold, verdict) for (key, gold), verdict in pairs]

    def _is_drawn(self, keys: Collection[str]) -> bool:
        return any(not batch.drawn.keys().isdisjoint(keys) for batch in self.study.rounds)

    def view(self, row: Graded) -> ItemView:
        return self.study.items[row.item.task_id].view()

    def measured(self, grading: Grading, rows: Sequence[Graded]) -> TriedJudge:
        """With the checks of a calibration, for each family that is large enough here or in the hold-out."""
        study, scale = self.study, self.criterion.scale
        limits, weights = self.criterion.thresholds, dict.fromkeys(self.gold, 1.0)
        for batch in study.rounds:
            own = batch.weights(batch.items & self.gold.keys())
            weights |= {
                key: weight * len(own) / total for total in [sum(own.values())] for key, weight in own.items()
            }
        weighted = [row._replace(weight=weights[row.item.task_id]) for row in rows]
        outlook = Outlook(family_sizes=Counter(study.items[key].family or NO_FAMILY for key in study.holdout))
        # A sequential rule would only ask for more items.
        found = Examination(scale, weighted, limits.on_estimates if limits.max_items else limits, outlook)
        plain = Examination(scale, rows, limits.on_estimates, outlook) if self._is_drawn(self.gold) else found
        faults = sum(row.weight for row in weighted if row.verdict.fault) / sum(weights.values())
        too_many = () if reaches(study.protocol.max_fault_rate or 0, faults) else (Reason.GRADING_FAILED,)
        checked = {"checks": found.assessment.checks, "reasons": (*too_many, *found.assessment.reasons)}
        return TriedJudge(
            **dict(plain.figures(study.items)) | checked,
            n=len(rows),
            messages=grading.messages,
            usage=grading.usage,
        )
