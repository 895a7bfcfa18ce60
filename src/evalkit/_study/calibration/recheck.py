"""Asking calibrated judges everything again. This can take a standing away, and never gives one."""

from collections.abc import Sequence

from evalkit._judges import JudgeSettings, grade, load_judges
from evalkit._study.calibration.history import History
from evalkit._study.calibration.judge_result import JudgeResult
from evalkit._study.calibration.result import CriterionResult
from evalkit._study.calibration.rows import Kept, Row
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.calibration.standing import Rank, Standing, graded_items, graded_rows, standing
from evalkit._study.calibration.verdicts import lacking, require_credential
from evalkit._study.drift import drifted
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit.stats._estimate import reaches


def rechecked(
    history: History, names: Sequence[str], criterion: str | None
) -> tuple[dict[str | None, CriterionResult], list[Row]]:
    """Each criterion as it was calibrated, with its graduated live judges asked again."""
    study, known = history.study, load_judges(history.study.workspace.judges)
    judges = {name: study.protocol.admit(name, known) for name in names} or known
    criteria = [study.protocol.criterion(criterion).name] if criterion else study.protocol.by_criterion
    standings = {
        (key, name): found
        for key in criteria
        for name, judge in judges.items()
        if judge.is_live and (found := standing(study.ledger, study.name, judge.identity(), key)).judge
        if found.judge.outcome is Outcome.GRADUATED
    }
    if not standings or (idle := set(names) - {name for _, name in standings}):
        raise BadInputError(
            f"--recheck needs a live judge that graduated in {study.name} as it is now"
            f"{f', unlike {some(idle)}' if standings else ''}. See `evalkit status`."
        )
    for _, name in standings:
        require_credential(name, judges[name])
    parts: dict[str | None, CriterionResult] = {}
    rows: dict[tuple[str | None, str], Row] = {}
    for (key, name), found in standings.items():
        assert found.calibration
        assert found.criterion
        history.relied_on.add(found.calibration.id)
        result, given = _asked_again(history, name, judges[name], found)
        for (row, _), kept in zip(graded_rows(study.ledger, found), given, strict=True):
            rows.setdefault((key, row.task_id), row._replace(verdicts={})).verdicts[name] = kept.stored()
        results = (parts[key].judges if key in parts else {}) | {name: result}
        # One judge that drifted, or could not be asked, must not hide behind another.
        worst = min(
            results.values(), key=lambda j: (j.outcome is Outcome.GRADUATED, j.outcome is Outcome.VOID)
        )
        fields = {field: getattr(found.criterion, field) for field in CriterionResult.model_fields}
        fields["limitations"] = tuple(
            dict.fromkeys(found.calibration.limitations + found.criterion.limitations)
        )
        parts[key] = CriterionResult(
            **fields | {"judges": results, "outcome": worst.outcome, "reasons": worst.reasons}
        )
    return parts, list(rows.values())


def _asked_again(
    history: History, name: str, judge: JudgeSettings, found: Standing
) -> tuple[JudgeResult, list[Kept]]:
    assert found.judge
    study = history.study
    scale, graded = found.scale, graded_items(study.ledger, found)
    views = [item.view() for item, _, _ in graded]
    grading = grade(judge, views, cache=study.workspace.cache, scale=scale, fresh=True, keep_reasons=True)
    again = dict(zip((item.task_id for item, _, _ in graded), grading.verdicts, strict=True))
    faults = {key: verdict for key, verdict in again.items() if verdict.fault}
    recheck = drifted(graded, {key: verdict.point for key, verdict in again.items()}, scale)
    fields: dict[str, object] = {"recheck": recheck, "usage": grading.usage}
    if recheck.drifted or found.rank is Rank.REVOKED:
        stopped = not (recheck.drifted or any(c.found_drift(judge.identity()) for c in study.calibrations))
        reason = Reason.VERIFIER_KAPPA if stopped else Reason.JUDGE_DRIFTED
        fields |= {"outcome": Outcome.NOT_GRADUATED, "reasons": (reason,)}
    elif not (recheck.steady and reaches(study.protocol.max_fault_rate or 0, len(faults) / len(graded))):
        history.causes[name] = grading.messages
        detail = f"{lacking(name, faults)} Its standing is as it was."
        fields |= {
            "outcome": Outcome.VOID,
            "reasons": (Reason.GRADING_FAILED,),
            "detail": detail,
            "recheck": None,
        }
        bare = {key: value for key, value in found.judge if JudgeResult.model_fields[key].is_required()}
        return JudgeResult.model_validate(bare | fields), [Kept(verdict) for verdict in grading.verdicts]
    return found.judge.model_copy(update=fields), [Kept(verdict) for verdict in grading.verdicts]
