"""Asking calibrated judges everything again. This can take a standing away, and never gives one."""

from collections.abc import Mapping, Sequence

from evalkit._judges import Verdict, grade, load_judges
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import CriterionResult, Found
from evalkit._study.calibration.rows import Kept, Row
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.calibration.verdicts import lacking, require_credential
from evalkit._study.drift import Drift, drifted
from evalkit._study.standing.facts import predecessors, standing, whole, with_items
from evalkit._study.standing.rules import Facts, shortfalls
from evalkit._study.standing.upkeep import upkeep
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit.stats._estimate import reaches


def rechecked(study: Study, names: Sequence[str], criterion: str | None) -> Found:
    """Each criterion as it was calibrated, with its graduated live judges asked again."""
    known = load_judges(study.workspace.judges)
    judges = {name: study.protocol.admit(name, known) for name in names} or known
    criteria = [study.protocol.criterion(criterion).name] if criterion else study.protocol.by_criterion
    standings = {
        (key, name): (found, found.facts)
        for key in criteria
        for name, judge in judges.items()
        if judge.is_live and (names or judge.identity().id not in predecessors(study, key))
        if (found := whole(standing(study, judge.identity(), key))).facts
        if found.facts.decided.judge.passed and not (found.missed or found.facts.fell)
    }
    if not standings or (idle := set(names) - {name for _, name in standings}):
        raise BadInputError(
            f"--recheck needs a live judge that graduated in {study.name}: one that evalkit can call, and "
            "that has not been changed since. "
            f"{f'That is not true of {some(idle)}' if standings else 'There is none'}. `evalkit status` "
            "shows which judges have graduated."
        )
    for _, name in standings:
        require_credential(name, judges[name])
    parts: dict[str | None, CriterionResult] = {}
    rows: dict[tuple[str | None, str], Row] = {}
    causes = {}
    for (key, name), (found, facts) in standings.items():
        graded = with_items(study, found)
        views = [item.view() for item, _, _ in graded]
        grading = grade(judges[name], views, cache=None, scale=found.scale, fresh=True, keep_reasons=True)
        again = dict(zip((item.task_id for item, _, _ in graded), grading.verdicts, strict=True))
        drift = drifted(graded, {k: v.point for k, v in again.items()}, found.scale)
        # A file that the judge reads has changed, so a fall is no noise, however small.
        now = [row._replace(verdict=again[row.item.task_id]) for row in found.graded]
        is_new = drift.steady and upkeep(study, facts).changed_files
        if is_new and shortfalls(found.scale, now, facts.terms.thresholds):
            drift = drift.model_copy(update={"drifted": True, "steady": False})
        result = _asked_again(study, name, facts, drift, again)
        result = result.model_copy(update={"usage": grading.usage, "files": grading.files})
        if result.outcome is Outcome.VOID:
            causes[name] = grading.messages
        for row in (row for row in facts.decided.rows if row.task_id in again):
            kept = Kept(again[row.task_id]).stored()
            rows.setdefault((key, row.task_id), row._replace(verdicts={})).verdicts[name] = kept
        results = (parts[key].judges if key in parts else {}) | {name: result}
        # One judge that drifted, or could not be asked, must not hide behind another.
        worst = min(
            results.values(), key=lambda j: (j.outcome is Outcome.GRADUATED, j.outcome is Outcome.VOID)
        )
        fields = {field: getattr(facts.decided.part, field) for field in CriterionResult.model_fields}
        fields["limitations"] = tuple(dict.fromkeys(facts.latest.record.limitations + fields["limitations"]))
        parts[key] = CriterionResult(
            **fields | {"judges": results, "outcome": worst.outcome, "reasons": worst.reasons}
        )
    return Found(parts, [*rows.values()], {facts.latest.record.id for _, facts in standings.values()}, causes)


def _asked_again(
    study: Study, name: str, facts: Facts, drift: Drift, again: Mapping[str, Verdict]
) -> JudgeResult:
    judge, faults = facts.decided.judge, {key: verdict for key, verdict in again.items() if verdict.fault}
    if drift.drifted or facts.drifted_in or facts.line_stopped_in:
        reason = Reason.JUDGE_DRIFTED if drift.drifted or facts.drifted_in else Reason.VERIFIER_KAPPA
        return judge.model_copy(
            update={"recheck": drift, "outcome": Outcome.NOT_GRADUATED, "reasons": (reason,)}
        )
    if drift.steady and reaches(study.protocol.max_fault_rate or 0, len(faults) / len(again)):
        return judge.model_copy(update={"recheck": drift})
    return JudgeResult(
        **judge.model_dump(include={"identity", "post_hoc", "post_hoc_reasons", "judges_itself"}),
        outcome=Outcome.VOID,
        reasons=(Reason.GRADING_FAILED,),
        detail=f"{lacking(name, faults)} Its earlier result still holds.",
    )
