"""What the notebooks call. Registered notebooks are frozen, so these names and sections are kept for good.

Parameters are taken as papermill hands them over, and refused where it may have changed them.
Given a `record`, a function shows that record and decides nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import evalkit
from evalkit._judges import load_judges
from evalkit._judges.recorded import verdict_tables
from evalkit._ledger import Ledger
from evalkit._rendering.blocks import Block, Heading
from evalkit._rendering.html import Shown
from evalkit._rendering.result import Result
from evalkit._rendering.tables import MOST_ROWS, Table, as_frame, from_frame, grouped
from evalkit._runner.parameters import file, flag, number, refuse_unknown, set_by_a_program, text, texts
from evalkit._runner.report import keep_frozen
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.run import record_calibration
from evalkit._study.notes import notes_on
from evalkit._study.study import Study
from evalkit._study.views import evidence as calibration_evidence
from evalkit._study.views import tables as calibration_tables
from evalkit._suite.gating.results import Gate
from evalkit._suite.overriding.override import read_gate
from evalkit._suite.views import evidence as gate_evidence
from evalkit._trends import views as scorecard_views
from evalkit._trends.scorecard import Scorecard
from evalkit._values.errors import BadInputError, EvalkitError
from evalkit._values.wording import some
from evalkit._workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "auditing",
    "calibration",
    "enforce",
    "frame",
    "gate",
    "labelling",
    "notes",
    "scorecard",
    "section",
    "table",
]

_T = TypeVar("_T")
_Parts = Mapping[type[Result], Mapping[str, Callable[[Any], _T]]]

_SECTIONS: _Parts[list[Block]] = {
    Calibration: calibration_evidence.SECTIONS,
    Gate: gate_evidence.SECTIONS,
    Scorecard: scorecard_views.SECTIONS,
}
_TABLES: _Parts[Table] = {
    Calibration: calibration_tables.TABLES,
    Gate: gate_evidence.TABLES,
    Scorecard: scorecard_views.TABLES,
}


class GateBlocked(EvalkitError):
    """The gate's answer is no."""

    exit_code = 1


def frame(result: Result, name: str) -> "pd.DataFrame":
    """One of the tables behind a calibration's, gate's or scorecard's report.

    Parameters
    ----------
    result
        A calibration, gate or scorecard.
    name
        The table's name, as the notebooks use it. An unknown one is answered with the list.

    Returns
    -------
    pandas.DataFrame
        An Estimate is in columns such as `alpha.value` and `alpha.low`. Empty if it does not apply.

    Examples
    --------
    >>> latest = evalkit.study("support-answers").calibrations.calibration.iloc[-1]
    >>> checks = evalkit.notebook.frame(evalkit.show(latest), "checks")
    >>> checks.loc[0, ["statistic", "threshold"]].tolist()
    ['agreement', np.float64(0.85)]
    """
    return as_frame(_part(_TABLES, "table", result, name))


def table(frame: "pd.DataFrame", *, title: str = "", by: str | Sequence[str] = (), show: int = 15) -> object:
    """Any DataFrame as a report shows it: each Estimate in one cell, and text never as markup or maths.

    Parameters
    ----------
    frame
        The rows. Each table has its first 200, without the columns that are empty.
    title
        A heading, which gains the number of rows.
    by
        Columns to split it by, into a table for each of their values.
    show
        How many rows of each table are in view. The rest are folded away.

    Returns
    -------
    object
        Something for a notebook to display.

    Examples
    --------
    >>> import pandas as pd
    >>> "$5 &lt; $10" in evalkit.notebook.table(pd.DataFrame({"note": ["$5 < $10"]}))._repr_html_()
    True
    """
    by = [by] if isinstance(by, str) else by
    if len(frame) and (unknown := set(by) - {*frame, *frame.index.names}):
        raise BadInputError(f"The frame has no column {some(unknown)} to split it by.")
    rows = from_frame(frame if by else frame.head(show + MOST_ROWS))
    heading = [Heading(f"{title}: {len(frame):,}")] if title and rows else []
    return Shown([*heading, *grouped(rows, by, show, None if by else len(frame))])


def section(result: Result, name: str) -> object:
    """One finished part of a calibration's, gate's or scorecard's report, such as its verdict in words.

    Parameters
    ----------
    result
        A calibration, gate or scorecard.
    name
        The section's name, as the notebooks use it. An unknown one is answered with the list.

    Returns
    -------
    object
        Something for a notebook to display.

    Examples
    --------
    >>> "support-agent" in evalkit.notebook.section(evalkit.scorecard(), "latest")._repr_html_()
    True
    """
    return Shown(_part(_SECTIONS, "section", result, name))


def calibration(
    *,
    study: object = None,
    judges: object = (),
    verdicts: object = (),
    agreement: object = None,
    kappa: object = None,
    criterion: object = None,
    recheck: object = False,
    agreed: object = True,
    workspace: object = None,
    record: object = None,
) -> Calibration:
    """Calibrate and record, as `evalkit.calibrate` does, but make no report.

    If it would only repeat the latest calibration, that one is returned, and nothing is recorded.

    Parameters
    ----------
    study
        The study's name. It may be left out if the workspace has only one study.
    judges, verdicts, agreement, kappa, criterion, recheck, workspace
        As for `evalkit.calibrate`. A file is looked for in the current folder, then in the workspace.
    agreed
        If false, nothing is measured unless `judges` or `recheck` is set, or papermill gave parameters.
    record
        The id of a calibration to return instead.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> evalkit.notebook.calibration(study="support-answers", judges="bart-mnli").study
    'support-answers'
    """
    found = _workspace(workspace)
    if record:
        return Ledger(found).read(Calibration, text("record", record))
    studies, names = found.studies(), texts("judges", judges)
    if not (names or flag("recheck", recheck) or flag("agreed", agreed) or set_by_a_program(study, verdicts)):
        raise BadInputError(
            "Nothing was measured, because no judge was chosen. A calibration is recorded permanently, and "
            "the items kept for testing can fairly test only one new judge. In the first cell, name yours as "
            f'judges = ["NAME"] (judges.toml has: {some(load_judges(found.judges), 20)}), or set agreed = '
            "True to measure the judges that the study's protocol lists. Then run the notebook again."
        )
    files = [file(found, name) for name in texts("verdicts", verdicts)]
    return record_calibration(
        Study(found, text("study", study, required=len(studies) != 1) or studies[0]),
        names,
        verdict_tables(files, "task_id", None, None),
        {"agreement": number("agreement", agreement), "kappa": number("kappa", kappa)},
        criterion=text("criterion", criterion) or None,
        recheck=flag("recheck", recheck),
        unless_unchanged=True,
    )


def gate(
    *,
    suite: object = None,
    outputs: object = None,
    subject: object = None,
    subject_kind: object = "agent",
    revision: object = None,
    verdicts: object = (),
    strict: object = False,
    base: object = None,
    workspace: object = None,
    record: object = None,
) -> Gate:
    """Score, decide and record, as `evalkit.gate` does, but make no report.

    Parameters
    ----------
    suite, outputs, subject, subject_kind, revision, verdicts, strict, base, workspace
        As for `evalkit.gate`. A file is looked for in the current folder, then in the workspace.
    record
        The id of a gate to return instead. It cannot be given with `outputs`.

    Returns
    -------
    Gate

    Examples
    --------
    >>> outputs = "example/candidate.csv"
    >>> gate = evalkit.notebook.gate(suite="support", outputs=outputs, subject="support-agent")
    >>> str(gate.verdict)
    'fail'
    """
    found = _workspace(workspace)
    if record:
        if outputs:
            raise BadInputError(
                "Both `record` and `outputs` are set. Set only `outputs` to gate new outputs, or only "
                "`record` to show an earlier gate."
            )
        return read_gate(Ledger(found), text("record", record))
    if outputs == "-":
        raise BadInputError(
            "A notebook has no standard input. Set `outputs` to a file, or run `evalkit gate SUITE -` in a "
            "shell."
        )
    return evalkit.gate(
        text("suite", suite, required=True),
        file(found, text("outputs", outputs, required=True)),
        subject=text("subject", subject, required=True),
        subject_kind=text("subject_kind", subject_kind),
        revision=text("revision", revision),
        verdicts=[file(found, name) for name in texts("verdicts", verdicts)],
        strict=flag("strict", strict),
        base=None if base is None else text("base", base, required=True),
        notebook=False,
        workspace=found.root,
    )


def enforce(result: Gate) -> None:
    """Raise if the gate blocks, which is the only way to make papermill exit non-zero.

    Parameters
    ----------
    result
        A gate.

    Examples
    --------
    >>> gate = evalkit.gate("support", "example/baseline.csv", subject="support-agent", notebook=False)
    >>> evalkit.notebook.enforce(gate)
    """
    if result.exit_code:
        raise GateBlocked(
            f"The gate blocks this change. Its verdict is {result.verdict}: {', '.join(result.reasons)}. For "
            f"the explanation and what to do next, run `evalkit show {result.id}`."
        )


def scorecard(
    *, suite: object = None, subject: object = None, export: object = None, workspace: object = None
) -> Scorecard:
    """The latest figures and the trend of each suite and subject, as `evalkit.scorecard` gives them.

    Parameters
    ----------
    suite, subject, export, workspace
        As for `evalkit.scorecard`.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> evalkit.notebook.scorecard(suite="support").scorecards[0].subject
    'support-agent'
    """
    return evalkit.scorecard(
        workspace=_workspace(workspace).root,
        suite=text("suite", suite) or None,
        subject=text("subject", subject) or None,
        export=text("export", export) or None,
    )


def notes(study: object, *, workspace: object = None) -> "pd.DataFrame":
    """The labels and rationales on a study's pilot, or else on its dev items, in the order of writing.

    Parameters
    ----------
    study, workspace
        As for `evalkit.study`.

    Returns
    -------
    pandas.DataFrame
        `task_id`, `family`, `input`, `output`, `annotator`, `criterion`, `label`, `rationale` and `tags`.

    Examples
    --------
    >>> evalkit.notebook.notes("order-replies").task_id.nunique()
    84
    """
    import pandas as pd

    found = Study(_workspace(workspace), text("study", study, required=True))
    found.registration  # noqa: B018
    columns = ["task_id", "family", "input", "output", "annotator", "criterion", "label", "rationale", "tags"]
    return pd.DataFrame([*notes_on(found)], columns=columns)


def labelling(study: str | None = None, annotator: str | None = None) -> object:
    """The labelling screen.

    Parameters
    ----------
    study, annotator
        The screen offers a choice of whichever is not named.

    Returns
    -------
    object
        A widget for a notebook to display.

    Examples
    --------
    >>> screen = evalkit.notebook.labelling()
    """
    from evalkit._labelling.widget import labelling_screen

    return labelling_screen(study, annotator)


def auditing(
    study: str | None = None,
    annotator: str | None = None,
    spot_check: int | None = None,
    item: str | None = None,
) -> object:
    """The audit screen, in which a person resolves disagreements.

    Parameters
    ----------
    study, annotator
        The screen offers a choice of whichever is not named.
    spot_check
        Instead, check this many items that only models have labelled, without seeing their labels.
    item
        The id of one item to resolve, even if its labels agree.

    Returns
    -------
    object
        A widget for a notebook to display.

    Examples
    --------
    >>> screen = evalkit.notebook.auditing()
    """
    from evalkit._labelling.widget import audit_screen

    return audit_screen(study, annotator, spot_check, item)


def _part(parts: _Parts[_T], what: str, result: Result, name: str) -> _T:
    known = parts.get(type(result), {})
    if name not in known:
        raise BadInputError(f'This result has no {what} "{name}". Choose from: {some(known, 20)}.')
    return known[name](result)


def _workspace(folder: object) -> Workspace:
    refuse_unknown()
    keep_frozen(found := Workspace.find(text("workspace", folder)))
    return found
