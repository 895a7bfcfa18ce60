"""Calibration: the steps, in their order, from stored evidence to a frozen record."""

import platform
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version

from evalkit._digest import canonical
from evalkit._errors import BadInputError
from evalkit._judges import JudgeSettings, Usage, Verdict, grade, load_judges
from evalkit._judges.recorded import MISSING, Given, given_verdicts, verdict_tables
from evalkit._ledger import Render, lines
from evalkit._readers import Columns, Sources, Table
from evalkit._runner.report import renderer
from evalkit._study.calibration import limitations as claims
from evalkit._study.calibration import statistics as measure
from evalkit._study.calibration.history import Precedent, Row
from evalkit._study.calibration.result import (
    LABEL_IDS,
    ROWS,
    Amendment,
    Calibration,
    JudgeResult,
    PostHoc,
    Provenance,
)
from evalkit._study.calibration.rules import Outcome, Reason, study_outcome
from evalkit._study.gold import State
from evalkit._study.items import DIGESTS
from evalkit._study.masking import was_altered
from evalkit._study.protocol import Person
from evalkit._study.study import Study
from evalkit._wording import count, some
from evalkit._workspace import Location, Workspace

Verdicts = dict[str, Verdict]
_SOFTWARE = ("evalkit-workbench", "numpy", "scipy", "statsmodels", "krippendorff", "papermill")


def _calibrate(
    study: Study,
    names: Sequence[str],
    tables: Sequence[Table],
    floors: Mapping[str, float | None],
    renderer: Callable[[Study], Render] | None,
) -> Calibration:
    with study.workspace.lock("calibrate"):
        calibrator = _Calibrator(study, names, tables, floors)
        result = calibrator.run()
        parents = {study.registration.id, *calibrator.precedent.relied_on, *(p.id for p in study.packs)}
        result = result.model_copy(update={"parents": tuple(sorted(parents))})
        return study.ledger.add(result, calibrator.files(result), renderer(study) if renderer else None)


def obstacles(study: Study) -> dict[Reason, list[str]]:
    """What voids a study before any verdict is looked at: the first of these that applies."""
    if changes := study.changed_protocol():
        return {Reason.PROTOCOL_CHANGED: changes}
    if changes := study.changed_evidence():
        return {Reason.EVIDENCE_CHANGED: changes}
    found = {}
    if ids := [key for key, gold in study.gold.items() if gold.state is State.INCOMPLETE]:
        needed = count(study.protocol.labels_per_item or 1, "label")
        found[Reason.LABELS_INCOMPLETE] = [
            f"{count(len(ids), 'item lacks its', 'items lack their')} {needed}: {some(ids)}."
        ]
    if ids := [key for key, gold in study.gold.items() if gold.state is State.UNRESOLVED]:
        found[Reason.DISAGREEMENTS_UNRESOLVED] = [
            f"{count(len(ids), 'disagreement lacks', 'disagreements lack')} a resolution: {some(ids)}."
        ]
    if not found and not {True, False} <= {gold.label for gold in study.gold.values()}:
        found[Reason.SINGLE_CLASS_GOLD] = ["Gold needs items that pass and items that fail. Add items."]
    return found


class _Calibrator:
    """Everything that can be bad input is refused on construction, before any call is paid for."""

    def __init__(
        self, study: Study, names: Sequence[str], tables: Sequence[Table], floors: Mapping[str, float | None]
    ) -> None:
        self.study, protocol = study, study.protocol
        self.thresholds = protocol.thresholds.raised(**floors)
        self.known = load_judges(study.workspace.judges)
        self.settings = {name: protocol.admit(name, self.known) for name in names or protocol.judges}
        if not study.labelling_began:
            study.require_items()
        self.obstacles = obstacles(study)
        self.precedent = Precedent(study)
        self.gold = {key: gold.label for key, gold in sorted(study.gold.items()) if gold.label is not None}
        self.given: dict[str, dict[str, Given]] = {}
        self.verifier: Verdicts = {}
        # Judges with one identity are one judge, whatever their names, and share their verdicts.
        self.verdicts: dict[str, Verdicts] = {}
        if Reason.EVIDENCE_CHANGED not in self.obstacles:
            self._take_verdicts(tables)

    def _take_verdicts(self, tables: Sequence[Table]) -> None:
        verifier = self.study.protocol.verifier
        expected = [name for name, judge in self.settings.items() if not judge.is_live]
        self.given = given_verdicts(
            tables, "task_id", self.study.items, [*expected, *filter(None, [verifier])]
        )
        for name, judge in self.settings.items():
            identity = judge.identity()
            if identity.id not in self.verdicts:
                self.verdicts[identity.id] = self.precedent.verdicts(identity)
            self._take_recorded(name, judge, self.verdicts[identity.id])
            needed = not self.obstacles and self.gold.keys() - self.verdicts[identity.id].keys()
            if needed and not judge.has_credential():
                raise BadInputError(
                    f'Judge "{name}" has no credential: set {judge.key_variable}. Nothing was recorded.'
                )
        if verifier:
            self._take_verifier(verifier)

    def _take_verifier(self, name: str) -> None:
        for task_id, entry in self.given.get(name, {}).items():
            self._check_output(task_id, entry)
            self.verifier[task_id] = entry.verdict
        if name in self.given:
            return
        self.verifier = {k: Verdict(passed=v) for k, v in self.precedent.verifier_verdicts().items()}
        # New verdicts under a misspelt name might have stopped the line, where the old ones do not.
        if self.verifier and (strangers := self.given.keys() - self.known.keys()):
            raise BadInputError(
                f"The verdicts name {some(strangers)}, which judges.toml lacks, and not the verifier, "
                f'"{name}". Correct the name, or give its verdicts too. Nothing was recorded.'
            )

    def _check_output(self, task_id: str, entry: Given) -> None:
        output = self.study.items[task_id].output
        if output is not None and not was_altered(output):
            entry.check_output(output)

    def _take_recorded(self, name: str, judge: JudgeSettings, verdicts: Verdicts) -> None:
        for task_id, entry in self.given.get(name, {}).items():
            if judge.is_live:
                raise entry.error(f'"{name}" is a live judge, so its verdicts cannot come from a file.')
            self._check_output(task_id, entry)
            if entry.verdict.fault:
                continue
            if verdicts.setdefault(task_id, entry.verdict).passed != entry.verdict.passed:
                raise entry.error(
                    f'the identity of "{name}" already gave "{task_id}" the other verdict, and there is no '
                    "second try. If the judge has changed, raise its version in protocols/judges.toml."
                )

    def run(self) -> Calibration:
        study, verifier = self.study, self.study.protocol.verifier
        if verifier and not self.obstacles and (lacking := self._lacking(verifier, self.verifier)):
            self.obstacles = {Reason.GRADING_FAILED: [lacking]}
        if self.obstacles:
            details = tuple(detail for found in self.obstacles.values() for detail in found)
            return self._halted(Outcome.VOID, tuple(self.obstacles)).model_copy(update={"details": details})

        checked = None
        if verifier:
            rows = measure.graded(study.items, self.gold, self.verifier)
            checked = measure.measure_verifier(verifier, rows, self.thresholds)
        if checked and not checked.check.passed:
            result = self._halted(Outcome.STOP_THE_LINE, (Reason.VERIFIER_KAPPA,))
        else:
            result = self._halted(Outcome.VOID, (Reason.GRADING_FAILED,))
            judges = {name: self._judged(name, judge) for name, judge in result.judges.items()}
            result = result.model_copy(update={"judges": judges})
            if (outcome := study_outcome(judge.outcome for judge in judges.values())) is Outcome.VOID:
                return result
            result = result.model_copy(update={"outcome": outcome, "reasons": ()})
        gold = claims.describe_gold(study)
        limitations = [*result.limitations, *claims.limitations(study, gold, result.judges)]
        if verifier and verifier not in self.given:
            limitations.append(
                f"The verdicts of the verifier, {verifier}, are those of an earlier calibration."
            )
        return result.model_copy(
            update={
                "gold": gold,
                "verifier": checked,
                "annotators": measure.annotator_pairs([study.items[key] for key in self.gold], study.labels),
                "limitations": tuple(limitations),
            }
        )

    def _judged(self, name: str, judge: JudgeResult) -> JudgeResult:
        settings, verdicts = self.settings[name], self.verdicts[judge.identity.id]
        usage, pending = Usage(), [key for key in self.gold if key not in verdicts]
        if not settings.is_live:
            verdicts = {key: entry.verdict for key, entry in self.given.get(name, {}).items()} | verdicts
        elif pending:
            views = [self.study.items[key].view() for key in pending]
            grading = grade(settings, views, cache=self.study.workspace.cache)
            verdicts.update(zip(pending, grading.verdicts, strict=True))
            usage = grading.usage
        served = tuple(sorted({v.served_model for v in verdicts.values() if v.served_model}))
        judge = judge.model_copy(update={"usage": usage, "served_models": served})
        if lacking := self._lacking(name, verdicts, live=settings.is_live):
            return judge.model_copy(update={"detail": lacking})
        rows = measure.graded(self.study.items, self.gold, verdicts)
        return measure.measure_judge(judge, rows, self.thresholds)

    def _lacking(self, name: str, verdicts: Verdicts, *, live: bool = False) -> str | None:
        faults = {key: fault for key in self.gold if (fault := verdicts.get(key, MISSING).fault)}
        if not faults:
            return None
        kinds = ", ".join(f"{n:,} {fault.replace('_', ' ')}" for fault, n in Counter(faults.values()).items())
        way_out = "Calibrate again to retry just those." if live else "Give them with --verdicts."
        if not live and self.given and name not in self.given:
            way_out = f"The verdict files name only {some(self.given)}."
        return f"{name} has no verdict for {count(len(faults), 'item')} ({kinds}): {some(faults)}. {way_out}"

    def _halted(self, outcome: Outcome, reasons: tuple[Reason, ...]) -> Calibration:
        """A calibration in which no judge has been measured."""
        study, protocol = self.study, self.study.protocol
        after_the_fact = {
            PostHoc.GOLD_CHANGED: not self.obstacles and self.precedent.gold_changed(self.gold),
            PostHoc.ITEMS_USED_BEFORE: bool(self.precedent.studies_on_the_same_items()),
        }
        judges = {}
        for name, settings in self.settings.items():
            unregistered = settings.identity() not in study.registration.judges.values()
            marks = {PostHoc.IDENTITY_NOT_REGISTERED: unregistered} | after_the_fact
            judges[name] = JudgeResult(
                outcome=outcome,
                reasons=reasons,
                identity=settings.identity(),
                post_hoc=any(marks.values()),
                post_hoc_reasons=tuple(mark for mark, applies in marks.items() if applies),
                judges_itself=protocol.has_subject(settings.model),
            )
        return Calibration(
            study=study.name,
            question=protocol.question,
            outcome=outcome,
            reasons=reasons,
            limitations=protocol.limitations,
            judges=judges,
            thresholds=self.thresholds,
            provenance=_provenance(study),
        )

    def files(self, result: Calibration) -> dict[str, bytes]:
        """What the record saw. It vouches for no evidence that is known to have changed."""
        study = self.study
        sound = study.labelling_began and not (self.obstacles and study.changed_evidence())
        digests = {key: item.fingerprint for key, item in study.items.items()} if sound else {}
        rows = [] if self.obstacles else [self._row(key, result)._asdict() for key in self.gold]
        return {
            DIGESTS: canonical(digests).encode(),
            LABEL_IDS: canonical(sorted(study.labels.by_id) if sound else []).encode(),
            ROWS: lines.encode(rows),
        }

    def _row(self, task_id: str, result: Calibration) -> Row:
        item = self.study.items[task_id]
        verdicts = {
            name: verdict.model_dump(mode="json", exclude_none=True)
            for name, judge in result.judges.items()
            if not (verdict := self.verdicts[judge.identity.id].get(task_id, MISSING)).fault
        }
        view, verifier = self.precedent.views[task_id], self.verifier.get(task_id, MISSING).passed
        return Row(
            task_id, view, item.family, item.stratum, item.cluster, self.gold[task_id], verifier, verdicts
        )


def _provenance(study: Study) -> Provenance:
    return Provenance(
        registration=study.registration.id,
        registered_at=study.registrations[0].at,
        protocol_sha256=study.registration.protocol_sha256,
        amendments=tuple(
            Amendment(at=record.at, reason=record.amendment, changes=record.changes)
            for record in study.registrations
            if record.amendment
        ),
        annotators={
            name: "human" if isinstance(annotator, Person) else f"model: {annotator.model}"
            for name, annotator in study.protocol.annotators.items()
        },
        versions={"python": platform.python_version()} | {name: version(name) for name in _SOFTWARE},
    )


def calibrate(
    study: str,
    *,
    judges: str | Sequence[str] = (),
    verdicts: Sources | None = None,
    agreement: float | None = None,
    kappa: float | None = None,
    notebook: bool = True,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Calibration:
    """Measure judges against a study's gold, and record the outcome, whatever it is.

    `judges` defaults to the protocol's. `verdicts` brings those of recorded judges and the verifier.
    `agreement` and `kappa` raise a floor for this run. With `notebook`, the registered notebook is
    run into the record's report.
    """

    def report(found: Study) -> Render:
        return renderer(found.workspace, found.registered_notebook(), f"Calibration of {study}")

    return _calibrate(
        Study(Workspace.find(workspace), study),
        [judges] if isinstance(judges, str) else judges,
        verdict_tables(verdicts, "task_id", columns, from_tool),
        {"agreement": agreement, "kappa": kappa},
        report if notebook else None,
    )
