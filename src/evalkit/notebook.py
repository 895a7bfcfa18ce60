"""What the notebooks call. Registered notebooks are frozen, so these names and sections are kept for good.

Parameters are taken as papermill hands them over, and refused where it may have changed them.
Given a `record`, a function shows that record and decides nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import evalkit
from evalkit._errors import BadInputError
from evalkit._ledger import Ledger
from evalkit._overview.scorecard import Scorecard
from evalkit._overview.views import scorecard as scorecard_views
from evalkit._result import Result
from evalkit._runner.parameters import flag, number, refuse_unknown, text, texts
from evalkit._study.calibration.excerpts import with_excerpts
from evalkit._study.calibration.result import Calibration
from evalkit._study.views import evidence as calibration_evidence
from evalkit._suite.override import Overrides
from evalkit._suite.results import Gate
from evalkit._suite.views import evidence as gate_evidence
from evalkit._views.blocks import Block
from evalkit._views.html import as_fragment
from evalkit._wording import some
from evalkit._workspace import Workspace

__all__ = ["auditing", "calibration", "enforce", "gate", "labelling", "scorecard", "section"]

_SECTIONS: dict[type[Result], Mapping[str, Any]] = {
    Calibration: calibration_evidence.SECTIONS,
    Gate: gate_evidence.SECTIONS,
    Scorecard: scorecard_views.SECTIONS,
}


class GateBlocked(Exception):
    """The gate's answer is no."""


@dataclass(frozen=True, repr=False)
class _Section:
    name: str
    blocks: list[Block]

    def __repr__(self) -> str:
        return f"<section {self.name}>"

    def _repr_html_(self) -> str:
        return as_fragment(self.blocks)


def section(result: Result, name: str) -> object:
    """One part of a calibration's, gate's or scorecard's report, to display."""
    sections = _SECTIONS.get(type(result), {})
    if name not in sections:
        raise BadInputError(f'This result has no section "{name}". Choose from: {some(sections, 20)}.')
    return _Section(name, sections[name](result))


def calibration(
    *,
    study: object = None,
    judges: object = (),
    verdicts: object = (),
    agreement: object = None,
    kappa: object = None,
    workspace: object = None,
    record: object = None,
) -> Calibration:
    """Calibrate and record, as `evalkit.calibrate` does."""
    found = _workspace(workspace)
    if record:
        return with_excerpts(found, Ledger(found).read(Calibration, text("record", record)))
    studies = found.studies()
    result = evalkit.calibrate(
        text("study", study, required=len(studies) != 1) or studies[0],
        judges=texts("judges", judges),
        verdicts=texts("verdicts", verdicts),
        agreement=number("agreement", agreement),
        kappa=number("kappa", kappa),
        notebook=False,
        workspace=found.root,
    )
    return with_excerpts(found, result)


def gate(
    *,
    suite: object = None,
    outputs: object = None,
    subject: object = None,
    subject_kind: object = "agent",
    revision: object = None,
    verdicts: object = (),
    strict: object = False,
    workspace: object = None,
    record: object = None,
) -> Gate:
    """Score, decide and record, as `evalkit.gate` does."""
    found = _workspace(workspace)
    if record:
        if outputs:
            raise BadInputError("record shows an earlier gate, and would leave outputs unchecked. Set one.")
        ledger = Ledger(found)
        recorded = ledger.read(Gate, text("record", record)).with_cases(ledger)
        return Overrides(ledger, recorded.suite).applied(recorded)
    if outputs == "-":
        raise BadInputError("A kernel has no standard input. Name a file, or use `evalkit gate SUITE -`.")
    return evalkit.gate(
        text("suite", suite, required=True),
        text("outputs", outputs, required=True),
        subject=text("subject", subject, required=True),
        subject_kind=text("subject_kind", subject_kind),
        revision=text("revision", revision),
        verdicts=texts("verdicts", verdicts),
        strict=flag("strict", strict),
        notebook=False,
        workspace=found.root,
    )


def enforce(result: Gate) -> None:
    """Raise if the gate blocks, which is the only way to make papermill exit non-zero."""
    if result.exit_code:
        raise GateBlocked(f"{result.verdict}: {', '.join(result.reasons)}. See `evalkit show {result.id}`.")


def scorecard(*, suite: object = None, subject: object = None, workspace: object = None) -> Scorecard:
    """As `evalkit.scorecard`."""
    root = _workspace(workspace).root
    return evalkit.scorecard(
        suite=text("suite", suite) or None, subject=text("subject", subject) or None, workspace=root
    )


def labelling(study: str | None = None, annotator: str | None = None) -> object:
    """The labelling screen. It offers a choice of whatever is not named."""
    from evalkit._labelling.widget import labelling_screen

    return labelling_screen(study, annotator)


def auditing(
    study: str | None = None,
    annotator: str | None = None,
    spot_check: int | None = None,
    item: str | None = None,
) -> object:
    """The audit screen: disagreements, or a blind spot check of this many items of AI gold."""
    from evalkit._labelling.widget import audit_screen

    return audit_screen(study, annotator, spot_check, item)


def _workspace(folder: object) -> Workspace:
    refuse_unknown()
    return Workspace.find(text("workspace", folder))
