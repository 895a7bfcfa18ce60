"""The commands of a suite."""

from typing import Annotated

from typer import Argument, Option, Typer

import evalkit
from evalkit._cli.options import (
    Columns,
    FromTool,
    Json,
    NoNotebook,
    Record,
    Suite,
    Verdicts,
    Workspace,
    mapping,
)

app = Typer()

Outputs = Annotated[str, Argument(help="A table of case_id and output; - reads stdin.")]
Subject = Annotated[
    str, Option(metavar="NAME", help="What made the outputs. Each subject has its own baseline.")
]
SubjectKind = Annotated[str, Option(metavar="KIND", help="What sort of thing the subject is.")]
Revision = Annotated[str | None, Option(metavar="TEXT", help="The subject's version, such as a commit.")]
Strict = Annotated[bool, Option("--strict", help="Exit 1 on a warning too.")]


@app.command()
def publish(
    suite: Suite,
    cases: Annotated[str | None, Argument(help="A table of cases. Default: the published ones.")] = None,
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Freeze a suite's settings and cases as its next version."""
    return evalkit.publish(suite, cases, columns=mapping(column), from_tool=from_tool, workspace=workspace)


@app.command()
def run(
    suite: Suite,
    outputs: Outputs,
    subject: Subject,
    subject_kind: SubjectKind = "agent",
    revision: Revision = None,
    verdicts: Verdicts = None,
    explain: Annotated[bool, Option("--explain", help="Print why cases did not pass, on stderr.")] = False,
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Score outputs against a suite."""
    return evalkit.run(
        suite,
        outputs,
        subject=subject,
        subject_kind=subject_kind,
        revision=revision,
        verdicts=verdicts,
        explain=explain,
        columns=mapping(column),
        from_tool=from_tool,
        workspace=workspace,
    )


@app.command()
def gate(
    suite: Suite,
    outputs: Outputs,
    subject: Subject,
    subject_kind: SubjectKind = "agent",
    revision: Revision = None,
    verdicts: Verdicts = None,
    strict: Strict = False,
    junit: Annotated[str | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    summary: Annotated[str | None, Option(metavar="FILE", help="Append a Markdown summary.")] = None,
    no_notebook: NoNotebook = False,
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Score outputs, and decide whether they may merge."""
    return evalkit.gate(
        suite,
        outputs,
        subject=subject,
        subject_kind=subject_kind,
        revision=revision,
        verdicts=verdicts,
        strict=strict,
        junit=junit,
        summary=summary,
        notebook=not no_notebook,
        columns=mapping(column),
        from_tool=from_tool,
        workspace=workspace,
    )


@app.command()
def baseline(record: Record, workspace: Workspace = None, _: Json = False) -> object:
    """Pin a run or a gate as its suite and subject's baseline."""
    return evalkit.baseline(record, workspace=workspace)


@app.command()
def override(
    record: Record,
    reason: Annotated[str, Option(metavar="TEXT", help="Why the failure is accepted.")],
    key: Annotated[str, Option(metavar="FILE", help="An admin's SSH key.")],
    days: Annotated[float, Option(help="How long the override holds.")] = 7,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Overrule a failed gate, with a signed reason."""
    return evalkit.override(record, reason=reason, key=key, days=days, workspace=workspace)


@app.command()
def check(record: Record, strict: Strict = False, workspace: Workspace = None, _: Json = False) -> object:
    """Exit by a gate's effective verdict."""
    return evalkit.check(record, strict=strict, workspace=workspace)


@app.command()
def compare(
    suite: Suite,
    a: Annotated[str, Argument(help="The first table of outputs.")],
    b: Annotated[str, Argument(help="The second.")],
    pairwise: Annotated[bool, Option("--pairwise", help="Also ask the judge which is better.")] = False,
    verdicts_a: Verdicts = None,
    verdicts_b: Verdicts = None,
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Compare two sets of outputs, case by case."""
    return evalkit.compare(
        suite,
        a,
        b,
        pairwise=pairwise,
        verdicts_a=verdicts_a,
        verdicts_b=verdicts_b,
        columns=mapping(column),
        from_tool=from_tool,
        workspace=workspace,
    )
