"""The commands that read the evidence."""

from evalkit._commands.tables import Columns
from evalkit._ledger import Ledger, Recorded
from evalkit._overview import finding_list, monitoring, reading, stages, trends, verification
from evalkit._readers import Role, Source, read_table
from evalkit._views.scorecard import write_export
from evalkit._workspace import Location, Workspace


def status(*, workspace: Location | None = None) -> stages.Status:
    """Each study's stage and next step, each judge's standing, and each suite's version and baselines."""
    return stages.status(Ledger(Workspace.find(workspace)))


def monitor(
    signals: Source,
    *,
    max_tokens: int | None = None,
    max_cost_usd: float | None = None,
    sample_size: int | None = None,
    seed: str = "",
    columns: Columns = None,
    workspace: Location | None = None,
) -> monitoring.Monitoring:
    """Score production sessions by their signals, and record them. Other columns are dropped unread."""
    ledger = Ledger(Workspace.find(workspace))
    table = read_table(
        signals,
        role=Role.SIGNALS,
        required=monitoring.REQUIRED,
        optional=monitoring.OPTIONAL,
        columns=columns,
    )
    return monitoring.monitor(
        ledger,
        table,
        max_tokens=max_tokens,
        max_cost_usd=max_cost_usd,
        sample_size=sample_size,
        seed=str(seed),
    )


def scorecard(
    *,
    suite: str | None = None,
    subject: str | None = None,
    export: Location | None = None,
    workspace: Location | None = None,
) -> trends.Scorecard:
    """The latest figures and the trend of each suite and subject. `export` is a .csv or .json to write."""
    result = trends.scorecard(Ledger(Workspace.find(workspace)), suite, subject)
    if export:
        write_export(result, export)
    return result


def results(*, workspace: Location | None = None) -> reading.Results:
    """The EvalResult of every run, gate, calibration and monitored session."""
    return reading.results(Ledger(Workspace.find(workspace)))


def findings(*, workspace: Location | None = None) -> finding_list.Findings:
    """Every calibration, failed and void ones too, and every regression."""
    return finding_list.findings(Ledger(Workspace.find(workspace)))


def show(record: str, *, workspace: Location | None = None) -> Recorded:
    """One record, as the command that made it returned it."""
    return reading.read_record(Ledger(Workspace.find(workspace)), record)


def verify(*, since: str | None = None, workspace: Location | None = None) -> verification.Verification:
    """Check that the evidence is whole and, with `since`, that nothing which a git commit had is lost."""
    return verification.verify(Workspace.find(workspace), since)
