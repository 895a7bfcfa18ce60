"""The commands that read the evidence."""

from typing import Annotated

from typer import Argument, Option, Typer

import evalkit
from evalkit._cli.options import Columns, Json, Markdown, Record, Shown, Workspace, mapping

app = Typer()


@app.command()
def status(workspace: Workspace = None, _: Json = False) -> object:
    """Show where each study, judge and suite stands."""
    return evalkit.status(workspace=workspace)


@app.command()
def monitor(
    signals: Annotated[str, Argument(help="A table of production sessions' signals.")],
    max_tokens: Annotated[int | None, Option(help="Fail a session with more tokens, in and out.")] = None,
    max_cost_usd: Annotated[float | None, Option(help="Fail a session that cost more.")] = None,
    sample_size: Annotated[int | None, Option(help="Score a sample of this many sessions.")] = None,
    seed: Annotated[str, Option(help="Picks the sample.")] = "",
    column: Columns = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Score production sessions by their signals alone."""
    return evalkit.monitor(
        signals,
        max_tokens=max_tokens,
        max_cost_usd=max_cost_usd,
        sample_size=sample_size,
        seed=seed,
        columns=mapping(column),
        workspace=workspace,
    )


@app.command()
def scorecard(
    suite: Annotated[str | None, Option(metavar="NAME", help="Only this suite.")] = None,
    subject: Annotated[str | None, Option(metavar="NAME", help="Only this subject.")] = None,
    export: Annotated[str | None, Option(metavar="FILE", help="Write the trend as .csv or .json.")] = None,
    workspace: Workspace = None,
    _markdown: Markdown = False,
    _: Json = False,
) -> object:
    """Show each suite and subject's latest figures and trend."""
    return evalkit.scorecard(suite=suite, subject=subject, export=export, workspace=workspace)


@app.command()
def results(workspace: Workspace = None, json: Json = False) -> object:
    """Print every EvalResult as JSON Lines."""
    found = evalkit.results(workspace=workspace)
    if json:
        return found
    for result in found.results:
        print(result.model_dump_json(ensure_ascii=True))
    return found.exit_code


@app.command()
def findings(workspace: Workspace = None, _markdown: Markdown = False, _: Json = False) -> object:
    """List every calibration, failed and void ones too, and every regression."""
    return evalkit.findings(workspace=workspace)


@app.command()
def show(record: Record, workspace: Workspace = None, _markdown: Markdown = False, _: Json = False) -> object:
    """Show one record."""
    return Shown(evalkit.show(record, workspace=workspace))


@app.command()
def verify(
    since: Annotated[str | None, Option(metavar="GIT_REF", help="Also compare with this commit.")] = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Check that the evidence is whole."""
    return evalkit.verify(since=since, workspace=workspace)
