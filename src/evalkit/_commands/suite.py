"""The commands of a suite."""

import sys
from collections.abc import Sequence
from pathlib import Path

from evalkit._bundle import notebook_path
from evalkit._commands.tables import Columns, verdict_tables
from evalkit._errors import BadInputError
from evalkit._ledger import Ledger
from evalkit._readers import Role, Source, read_table
from evalkit._runner.report import notebook_source, renderer
from evalkit._suite import baselines, comparison, overrides, publication, running, webhook
from evalkit._suite.baselines import Pin
from evalkit._suite.comparison import Comparison
from evalkit._suite.overrides import Override
from evalkit._suite.publication import Publication
from evalkit._suite.running import Subject
from evalkit._suite.runs import Gate, Run
from evalkit._suite.scoring import Submission
from evalkit._views import gate_evidence
from evalkit._views.blocks import printable
from evalkit._views.junit import as_junit
from evalkit._views.markdown import as_markdown
from evalkit._workspace import Location, Workspace

Verdicts = Source | Sequence[Source] | None


def publish(
    suite: str,
    cases: Source | None = None,
    *,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Publication:
    """Freeze a suite's settings and cases as its next version. Without `cases`, the published ones stay."""
    found, table = Workspace.find(workspace), None
    if cases is not None:
        table = read_table(
            cases,
            role=Role.CASES,
            required=["case_id"],
            optional=publication.COLUMNS,
            columns=columns,
            tool=from_tool,
        )
    return publication.publish(found, suite, table)


def run(
    suite: str,
    outputs: Source,
    *,
    subject: str,
    subject_kind: str = "agent",
    revision: str | None = None,
    verdicts: Verdicts = None,
    explain: bool = False,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Run:
    """Score outputs on every case, and record the outcomes. The outputs themselves are not stored.

    `explain` prints why each case did not pass on stderr. Those reasons may quote an output.
    """
    return running.run(
        Ledger(Workspace.find(workspace)),
        suite,
        _submission(outputs, verdicts, columns, from_tool),
        Subject(subject, subject_kind, revision),
        _print_reason if explain else None,
    )


def gate(
    suite: str,
    outputs: Source,
    *,
    subject: str,
    subject_kind: str = "agent",
    revision: str | None = None,
    verdicts: Verdicts = None,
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
    result = running.gate(
        Ledger(found),
        suite,
        _submission(outputs, verdicts, columns, from_tool),
        Subject(subject, subject_kind, revision),
        renderer(found, source, f"Gate of {suite}") if source else None,
    )
    result = result.model_copy(update={"strict": strict, "webhook": webhook.deliver(result)})
    if junit:
        Path(junit).write_bytes(as_junit(result))
    if summary:
        with Path(summary).open("a", encoding="utf-8") as page:
            page.write(as_markdown(gate_evidence.summary(result)) + "\n")
    return result


def baseline(record: str, *, workspace: Location | None = None) -> Pin:
    """Pin a run or a gate, which must have no skipped or errored case, as its subject's baseline."""
    return baselines.pin(Ledger(Workspace.find(workspace)), record)


def override(
    record: str, *, reason: str, key: Location, days: float = 7, workspace: Location | None = None
) -> Override:
    """Overrule a failed gate, and for `days` any gate that fails no worse. `key` is an admin's SSH key."""
    return overrides.override(Ledger(Workspace.find(workspace)), record, reason, key, days)


def check(record: str, *, strict: bool = False, workspace: Location | None = None) -> Gate:
    """A recorded gate, with the effective verdict that it has now."""
    return overrides.read_gate(Ledger(Workspace.find(workspace)), record).model_copy(
        update={"strict": strict}
    )


def compare(
    suite: str,
    a: Source,
    b: Source,
    *,
    pairwise: bool = False,
    verdicts_a: Verdicts = None,
    verdicts_b: Verdicts = None,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Comparison:
    """Score two sets of outputs, and record how B differs from A.

    `pairwise` also asks the suite's judge which output is better, in both orders.
    """
    ledger = Ledger(Workspace.find(workspace))
    first, second = (
        _submission(a, verdicts_a, columns, from_tool),
        _submission(b, verdicts_b, columns, from_tool),
    )
    return comparison.compare(ledger, suite, first, second, pairwise=pairwise)


def _submission(outputs: Source, verdicts: Verdicts, columns: Columns, from_tool: str | None) -> Submission:
    table = read_table(
        outputs, role=Role.OUTPUTS, required=["case_id", "output"], columns=columns, tool=from_tool
    )
    return Submission(table, verdict_tables(verdicts, "case_id", columns, from_tool))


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
