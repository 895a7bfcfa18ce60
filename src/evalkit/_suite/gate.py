"""Runs and gates: read the evidence, score, decide, record."""

import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from evalkit._bundle import notebook_path
from evalkit._errors import BadInputError
from evalkit._judges import JudgeSettings, worst_case_cost
from evalkit._ledger import Ledger
from evalkit._readers import Columns, Source, Sources
from evalkit._runner.report import notebook_source, renderer
from evalkit._study.calibration.result import JudgeResult
from evalkit._study.calibration.standing import Rank, Standing, standing
from evalkit._suite import outcomes, webhook
from evalkit._suite.baseline import current_pins
from evalkit._suite.evidence import AgainstBaseline, Evidence, JudgeEvidence
from evalkit._suite.outcomes import CaseOutcome, CaseResult
from evalkit._suite.override import Overrides
from evalkit._suite.publish import published
from evalkit._suite.results import (
    CASES,
    CORRECTION_ASSUMES,
    Gate,
    Regression,
    Run,
    read_measured,
)
from evalkit._suite.rules import (
    GateReason,
    GateVerdict,
    decide,
    verdict_of,
)
from evalkit._suite.score import Explain, Scoring, Submission, read_submission
from evalkit._suite.scorer import LLM_JUDGE
from evalkit._suite.settings import SuiteSettings
from evalkit._suite.views import evidence as gate_evidence
from evalkit._suite.views.junit import as_junit
from evalkit._views.blocks import printable
from evalkit._views.markdown import as_markdown
from evalkit._wording import count
from evalkit._workspace import Location, Workspace
from evalkit.stats import Estimate
from evalkit.stats._corrected import corrected_rate_clustered
from evalkit.stats._rates import effective_n


class Subject(NamedTuple):
    name: str
    kind: str
    revision: str | None


def _assess(
    ledger: Ledger,
    name: str,
    submission: Submission,
    subject: Subject,
    *,
    gating: bool,
    explain: Explain | None = None,
) -> tuple[dict[str, Any], dict[GateReason, str]]:
    """All records are read before the judge is called, so that damage stops a run before it costs."""
    subject = _checked(subject)
    suite, pins = published(ledger, name), current_pins(ledger, name)
    pin = pins.get((subject.kind, subject.name))
    pinned = read_measured(ledger, pin.run).with_cases(ledger) if pin else None
    scoring = Scoring(ledger.workspace, suite, submission, sampled=gating)
    judge, measured = _judge(ledger, scoring, scoring.judge) if scoring.judge else (None, None)
    blocked = judge is not None and _blocks(judge, suite.settings)

    results, usage, served = scoring.run(ask_judge=not (gating and blocked), explain=explain)
    judge = judge and judge.model_copy(update={"models_now": served})
    tally = outcomes.tally_cases(scoring.cases, results)
    change = outcomes.difference(scoring.cases, pinned.cases, results) if pinned else None
    passes = None
    if pinned and change and change.broke and outcomes.is_graded(chain(pinned.cases, results)):
        passes = outcomes.difference(scoring.cases, *map(outcomes.ungraded, (pinned.cases, results)))
    against = (
        pinned
        and change
        and AgainstBaseline(id=pinned.id, **dict(change), pass_difference=passes and passes.difference)
    )
    evidence = Evidence(
        **dict(tally), settings=suite.settings, suite_has_pin=bool(pins), baseline=against, judge=judge
    )
    reasons = decide(evidence)
    corrected = _corrected(scoring, results, measured) if measured else None
    parents = [
        suite.id,
        *([pin.id, pin.run] if pin else []),
        *([judge.calibration, judge.revoked_by] if judge else []),
    ]
    fields = dict(evidence) | {
        "parents": tuple(sorted({parent for parent in parents if parent})),
        "suite": name,
        "suite_version": suite.suite_version,
        "publication": suite.id,
        "suite_size": suite.n,
        "subject": subject.name,
        "subject_kind": subject.kind,
        "revision": subject.revision,
        "corrected_pass_rate": corrected,
        "corrected_pass_rate_note": corrected and CORRECTION_ASSUMES,
        "families": outcomes.by_family(scoring.cases, results),
        "judge_calls": usage.calls,
        "usage": usage,
        "regressed": "regression" in reasons,
        "passed": verdict_of(reasons) is not GateVerdict.FAIL and not tally.counts[CaseOutcome.SKIPPED],
        "cases": results,
    }
    return fields, reasons


def _blocks(judge: JudgeEvidence, settings: SuiteSettings) -> bool:
    nothing_yet = Evidence(
        **dict(outcomes.tally([], [])), settings=settings, judge=judge, suite_has_pin=False
    )
    return verdict_of(decide(nothing_yet)) is GateVerdict.FAIL


def _checked(subject: Subject) -> Subject:
    name, kind, revision = subject.name.strip(), subject.kind.strip(), (subject.revision or "").strip()
    for option, text in (("subject", name), ("subject-kind", kind), ("revision", revision or "-")):
        if not (0 < len(text) <= 200 and text.isprintable()):
            raise BadInputError(f"--{option} must be one line of 1 to 200 characters.")
    return Subject(name, kind, revision or None)


def _judge(
    ledger: Ledger, scoring: Scoring, judge: JudgeSettings
) -> tuple[JudgeEvidence, JudgeResult | None]:
    settings, identity = scoring.suite.settings, judge.identity()
    found = standing(ledger, settings.study, identity) if settings.study else Standing(Rank.UNCALIBRATED)
    known: dict[str, Any] = {}
    if found.calibration and found.calibration.gold and found.judge:
        known = {
            name: getattr(found.judge, name) for name in ("post_hoc", "alpha", "sensitivity", "specificity")
        }
        known |= {
            "calibration": found.calibration.id,
            "gold": found.calibration.gold.kind,
            "claim": found.calibration.gold.claim if found.rank is Rank.GRADUATED else None,
            "alpha_gated": found.calibration.alpha_gated,
            "models_at_calibration": found.judge.served_models,
        }
    if settings.budget_usd is not None and judge.is_live and judge.has_credential():
        known["worst_case_usd"] = worst_case_cost(
            judge, list(scoring.views.values()), cache=ledger.workspace.cache
        )
    evidence = JudgeEvidence(
        name=str(settings.judge),
        identity=identity.id,
        model=judge.model,
        standing=found.rank,
        has_credential=judge.has_credential(),
        study=settings.study,
        revoked_by=found.revoked_by,
        verdicts_unbound=scoring.verdicts_unbound,
        **known,
    )
    return evidence, None if found.rank is Rank.REVOKED else found.judge


def _corrected(scoring: Scoring, results: Sequence[CaseResult], judge: JudgeResult) -> Estimate | None:
    judged = [
        (case, result.outcome is CaseOutcome.PASS)
        for case, result in zip(scoring.cases, results, strict=True)
        if case.scorer == LLM_JUDGE and result.outcome is not CaseOutcome.SKIPPED
    ]
    if not judged or judge.confusion is None or judge.effective_n is None:
        return None
    passed = [passed for _, passed in judged]
    return corrected_rate_clustered(
        sum(passed),
        len(passed),
        **judge.confusion.model_dump(),
        run_effective_n=effective_n(passed, outcomes.case_clusters([case for case, _ in judged])),
        study_effective_share=judge.effective_n / judge.confusion.n,
    )


def run(
    suite: str,
    outputs: Source,
    *,
    subject: str,
    subject_kind: str = "agent",
    revision: str | None = None,
    verdicts: Sources | None = None,
    explain: bool = False,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Run:
    """Score outputs on every case, and record the outcomes. The outputs themselves are not stored.

    `explain` prints why each case did not pass on stderr. Those reasons may quote an output.
    """
    ledger, submission = (
        Ledger(Workspace.find(workspace)),
        read_submission(outputs, verdicts, columns, from_tool),
    )
    who = Subject(subject, subject_kind, revision)
    fields, _ = _assess(
        ledger, suite, submission, who, gating=False, explain=_print_reason if explain else None
    )
    return ledger.add(Run(**fields), {CASES: outcomes.encode(fields["cases"])})


def gate(
    suite: str,
    outputs: Source,
    *,
    subject: str,
    subject_kind: str = "agent",
    revision: str | None = None,
    verdicts: Sources | None = None,
    strict: bool = False,
    junit: Location | None = None,
    summary: Location | None = None,
    notebook: bool = True,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Gate:
    """Score outputs, decide, and record the verdict. A failed gate is a result, not an exception.

    `strict` makes a warning's `exit_code` 1. `junit` is written, and `summary` is appended to.
    With `notebook`, the gate notebook is run into the record's report.
    """
    found = Workspace.find(workspace)
    source = notebook_source(notebook_path(found, "gate")) if notebook else None
    for file in filter(None, (junit, summary)):
        _make_room_for(Path(file))
    ledger, submission = Ledger(found), read_submission(outputs, verdicts, columns, from_tool)
    overrides = Overrides(ledger, suite)
    fields, reasons = _assess(
        ledger, suite, submission, Subject(subject, subject_kind, revision), gating=True
    )
    result = Gate(**fields, verdict=verdict_of(reasons), reasons=tuple(reasons), explanations=reasons)
    if result.regressed and (change := result.baseline):
        text = (
            f"{result.subject} regressed on {suite}: its mean score fell by "
            f"{-(change.difference.value or 0):.3f}, "
            f"with {count(len(change.broke), 'case')} broken and {len(change.fixed):,} fixed."
        )
        result = result.model_copy(update={"finding": Regression(summary=text)})
    render = renderer(found, source, f"Gate of {suite}", "notebooks/gate.ipynb") if source else None
    result = overrides.applied(ledger.add(result, {CASES: outcomes.encode(result.cases)}, render))
    result = result.model_copy(update={"strict": strict, "webhook": webhook.deliver(result)})
    if junit:
        Path(junit).write_bytes(as_junit(result))
    if summary:
        with Path(summary).open("a", encoding="utf-8") as page:
            page.write(as_markdown(gate_evidence.summary(result)) + "\n")
    return result


def _print_reason(case_id: str, reason: str) -> None:
    print(" ".join(printable(f"case {case_id}: {reason}").split()), file=sys.stderr)


def _make_room_for(file: Path) -> None:
    """Find out that a file cannot be written before the gate is paid for and recorded."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.exists():
            file.open("a").close()
    except OSError as error:
        raise BadInputError(f"{file} cannot be written ({error.strerror}). Name another file.") from None
