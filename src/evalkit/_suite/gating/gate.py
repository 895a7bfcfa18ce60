"""The commands that score outputs and record the result."""

import sys
from pathlib import Path
from typing import Any

from evalkit._ledger import Ledger
from evalkit._readers import Columns, Source, Sources
from evalkit._rendering.blocks import one_line
from evalkit._rendering.markdown import as_markdown
from evalkit._runner.report import notebook_source, renderer
from evalkit._suite.gating import webhook
from evalkit._suite.gating.assess import assess
from evalkit._suite.gating.base import read_base
from evalkit._suite.gating.results import Gate, Regression, Run
from evalkit._suite.gating.rules import GateReason
from evalkit._suite.overriding import signatures
from evalkit._suite.overriding.override import Overrides
from evalkit._suite.publishing.publication import published
from evalkit._suite.scoring.score import Scoring
from evalkit._suite.scoring.submission import read_submission
from evalkit._suite.views import evidence as gate_evidence
from evalkit._suite.views.junit import as_junit
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._workspace import Location, Workspace
from evalkit._workspace.files import require_expendable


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
    """Score outputs on every case of a suite, with no verdict. The results are recorded, the outputs not.

    Parameters
    ----------
    suite : str
        A published suite.
    outputs : path, DataFrame or list of dict
        A table of case_id and output, and perhaps trial, transcript and workspace; - reads stdin.
    subject : str
        The name of the system under test, which made the outputs. Each subject has its own baseline.
    subject_kind : str
        What sort of thing the subject is, such as agent, model or prompt.
    revision : str, optional
        The subject's version, such as a commit.
    verdicts : table or list of tables, optional
        The judge's verdicts on the outputs, if it is a recorded judge, which you run yourself.
    explain : bool
        Print on stderr why cases did not pass, with what was expected and got. This quotes outputs.
    columns : dict, optional
        The tables' own name for a column that evalkit knows by another name.
    from_tool : str, optional
        The program that wrote the files.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Run

    Examples
    --------
    >>> evalkit.run("support", "example/baseline.csv", subject="support-agent").regressed
    False
    """
    ledger, who = Ledger(Workspace.find(workspace)), _subject(subject, subject_kind, revision)
    version = published(ledger, suite)
    scoring = Scoring(ledger, version, read_submission(version, outputs, verdicts, columns, from_tool))
    result = Run(**assess(ledger, scoring, who, gating=False, explain=explain)[0])
    if explain:
        _explain(scoring)
    return ledger.add(result, result.files() | scoring.first.files())


def gate(
    suite: str,
    outputs: Source,
    *,
    subject: str,
    subject_kind: str = "agent",
    revision: str | None = None,
    verdicts: Sources | None = None,
    base: str | None = None,
    strict: bool = False,
    explain: bool = False,
    junit: Location | None = None,
    summary: Location | None = None,
    notebook: bool = True,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Gate:
    """Score outputs against a suite, and record whether they pass. A failed gate exits 1, and never raises.

    Parameters
    ----------
    suite : str
        A published suite.
    outputs : path, DataFrame or list of dict
        A table of case_id and output, and perhaps trial, transcript and workspace; - reads stdin.
    subject : str
        The name of the system under test, which made the outputs. Each subject has its own baseline.
    subject_kind : str
        What sort of thing the subject is, such as agent, model or prompt.
    revision : str, optional
        The subject's version, such as a commit.
    verdicts : table or list of tables, optional
        The judge's verdicts on the outputs, if it is a recorded judge, which you run yourself.
    explain : bool
        Print on stderr why cases did not pass, with what was expected and got. This quotes outputs.
    base : str, optional
        The git commit that a pull request starts from. Fail if the suite was made easier since then.
    strict : bool
        Exit 1 on a warning too.
    junit : path, optional
        Write JUnit XML to this file.
    summary : path, optional
        Append a Markdown summary to this file.
    notebook : bool
        Make the HTML report, by running notebooks/gate.ipynb.
    columns : dict, optional
        The tables' own name for a column that evalkit knows by another name.
    from_tool : str, optional
        The program that wrote the files.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Gate

    Examples
    --------
    >>> gate = evalkit.gate("support", "example/baseline.csv", subject="support-agent", notebook=False)
    >>> gate.exit_code
    0
    """
    found, who = Workspace.find(workspace), _subject(subject, subject_kind, revision)
    source = notebook_source(found.notebook("gate")) if notebook else None
    for file in filter(None, (junit, summary)):
        require_expendable(file, [outputs, *(verdicts if isinstance(verdicts, list | tuple) else [verdicts])])
        _make_room_for(Path(file))
    ledger = Ledger(found)
    version, overrides = published(ledger, suite), Overrides(ledger, suite)
    scoring = Scoring(ledger, version, read_submission(version, outputs, verdicts, columns, from_tool))
    # An empty `base`, as from a variable that CI left unset, is an error and not "no base".
    then = None if base is None else read_base(ledger, version, scoring.fingerprint_of(), base)
    scoring.keep(version.sampled() | (then.sampled if then else set()))
    if then and then.checks:
        scoring.decisive = scoring.decisive & then.checks or scoring.decisive
    fields, verdict, reasons = assess(ledger, scoring, who, gating=True, explain=explain, base=then)
    why = reasons.get(GateReason("regression"))
    finding = Regression(summary=f"{who['subject']} regressed on {suite}. {why}") if why else None
    result = Gate(
        **fields,
        verdict=verdict,
        reasons=tuple(reasons),
        explanations=reasons,
        finding=finding,
        strict=strict,
    )
    if explain:
        _explain(scoring)

    files = result.files() | scoring.first.files() | ({signatures.AT_BASE: then.admins} if then else {})
    render = renderer(found, source, f"Gate of {suite}", "notebooks/gate.ipynb") if source else None
    recorded: list[str] = []

    def noting_the_id(record: str) -> Any:
        recorded.append(record)
        return render and render(record)

    try:
        result = ledger.add(result, files, render and noting_the_id)
    except BrokenRunError:
        # The verdict is recorded though its notebook failed, and CI still needs to hear of it.
        _tell(overrides.applied(result.model_copy(update={"id": recorded[0]})), junit, summary)
        raise
    return _tell(overrides.applied(result), junit, summary)


def _subject(name: str, kind: str, revision: str | None) -> dict[str, Any]:
    who = {
        "subject": name.strip(),
        "subject_kind": kind.strip(),
        "revision": (revision or "").strip() or None,
    }
    for option, text in who.items():
        if text is not None and not (0 < len(text) <= 200 and text.isprintable()):
            raise BadInputError(f"--{option.replace('_', '-')} must be one line of 1 to 200 characters.")
    return who


def _tell(gate: Gate, junit: Location | None, summary: Location | None) -> Gate:
    gate = gate.model_copy(update={"webhook": webhook.deliver(gate)})
    if junit:
        Path(junit).write_bytes(as_junit(gate))
    if summary:
        with Path(summary).open("a", encoding="utf-8") as page:
            page.write(as_markdown(gate_evidence.summary(gate)) + "\n")
    return gate


def _explain(scoring: Scoring) -> None:
    for line in scoring.explanations():
        print(one_line(line), file=sys.stderr)


def _make_room_for(file: Path) -> None:
    """Find out that a file cannot be written before the gate is paid for and recorded."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.exists():
            file.open("a").close()
    except OSError as error:
        raise BadInputError(f"{file} cannot be written ({error.strerror}). Name another file.") from None
