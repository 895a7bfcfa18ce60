"""The commands of a study."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

import evalkit
from evalkit._cli.options import Columns, FromTool, Json, NoNotebook, Study, Verdicts, Workspace, mapping
from evalkit._errors import BadInputError

app = Typer()

Annotator = Annotated[str, Option(metavar="NAME", help="An annotator in the protocol.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the address to open.")]
_AS_IN_A_PROTOCOL = "The threshold, as in a protocol."
Port = Annotated[int | None, Option(min=0, max=65535, help="JupyterLab's port.")]


@app.command()
def demo(directory: Annotated[str, Argument(metavar="[DIR]")] = "evalkit-demo", _: Json = False) -> object:
    """Make a workspace with the worked example, calibrated."""
    return evalkit.demo(directory)


@app.command()
def init(directory: Annotated[str, Argument(metavar="[DIR]")] = ".", _: Json = False) -> object:
    """Make an empty workspace, with commented templates."""
    return evalkit.init(directory)


@app.command()
def agree(
    file: Annotated[str, Argument(help="Ratings, long (task_id, annotator, label) or wide.")],
    raters: Annotated[str | None, Option(metavar="A,B", help="The raters to compare.")] = None,
    level: Annotated[str, Option(help="nominal, ordinal, interval or ratio.")] = "nominal",
    by: Annotated[str | None, Option(metavar="COLUMN", help="Also report each group.")] = None,
    cluster: Annotated[str | None, Option(metavar="COLUMN", help="Items that are not independent.")] = None,
    column: Columns = None,
    from_tool: FromTool = None,
    _: Json = False,
) -> object:
    """Measure agreement in any table of ratings."""
    names = None if raters is None else [name.strip() for name in raters.split(",")]
    options: dict[str, Any] = {"level": level, "by": by, "cluster": cluster}
    return evalkit.agree(file, raters=names, columns=mapping(column), from_tool=from_tool, **options)


@app.command()
def plan(
    pass_rate: Annotated[float | None, Option(help="The share of items that gold passes.")] = None,
    sensitivity: Annotated[float | None, Option(help="The share of those that the judge passes.")] = None,
    specificity: Annotated[float | None, Option(help="The share of the rest that it fails.")] = None,
    families: Annotated[int | None, Option(help="How many families, of equal size.")] = None,
    sizes: Annotated[str | None, Option(metavar="N,N", help="The numbers of items to try.")] = None,
    agreement: Annotated[float | None, Option(help=_AS_IN_A_PROTOCOL)] = None,
    kappa: Annotated[float | None, Option(help=_AS_IN_A_PROTOCOL)] = None,
    alpha: Annotated[str | None, Option(metavar="X|false", help=_AS_IN_A_PROTOCOL)] = None,
    family_alpha: Annotated[str | None, Option(metavar="X|false", help=_AS_IN_A_PROTOCOL)] = None,
    family_min_n: Annotated[int | None, Option(help=_AS_IN_A_PROTOCOL)] = None,
    decide_on: Annotated[str | None, Option(help="estimate or lower_bound.")] = None,
    plot: Annotated[str | None, Option(metavar="FILE", help="Save the plot as .png, .svg or .pdf.")] = None,
    _: Json = False,
) -> object:
    """Work out how many labels a study needs."""
    from evalkit._views.plots import save_plot

    try:
        given: dict[str, Any] = {
            "sizes": sizes and [int(size) for size in sizes.split(",")],
            "alpha": alpha and alpha.lower() != "false" and float(alpha),
            "family_alpha": family_alpha and family_alpha.lower() != "false" and float(family_alpha),
        }
    except ValueError:
        raise BadInputError(
            "--sizes takes whole numbers, as in 50,100; an α takes a number or false."
        ) from None
    given |= {"pass_rate": pass_rate, "sensitivity": sensitivity, "specificity": specificity}
    given |= {"families": families, "agreement": agreement, "kappa": kappa}
    given |= {"family_min_n": family_min_n, "decide_on": decide_on}
    result = evalkit.plan(**{name: value for name, value in given.items() if value is not None})
    if plot:
        save_plot(result, plot)
    return result


@app.command()
def register(
    study: Study,
    amend: Annotated[str | None, Option(metavar="REASON", help="Why the registration changes.")] = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Freeze a study's protocol and calibration notebook."""
    return evalkit.register(study, amend=amend, workspace=workspace)


@app.command()
def pack(
    study: Study,
    items: Annotated[str, Argument(help="A table of items.")],
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Add items to a study's blinded pack."""
    return evalkit.pack(study, items, columns=mapping(column), from_tool=from_tool, workspace=workspace)


@app.command()
def label(
    study: Study,
    annotator: Annotator,
    no_browser: NoBrowser = False,
    port: Port = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Open the labelling notebook."""
    return evalkit.label(study, annotator=annotator, browser=not no_browser, port=port, workspace=workspace)


@app.command()
def audit(
    study: Study,
    annotator: Annotator,
    spot_check: Annotated[int | None, Option(metavar="N", help="Label N items of AI gold, blind.")] = None,
    no_browser: NoBrowser = False,
    port: Port = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Open the audit notebook, to resolve disagreements."""
    return evalkit.audit(
        study,
        annotator=annotator,
        spot_check=spot_check,
        browser=not no_browser,
        port=port,
        workspace=workspace,
    )


@app.command()
def annotate(study: Study, annotator: Annotator, workspace: Workspace = None, _: Json = False) -> object:
    """Have a model annotator label the pack."""
    return evalkit.annotate(study, annotator=annotator, workspace=workspace)


@app.command()
def template(
    study: Study,
    file: Annotated[str, Argument(help="The sheet to write: .csv, .tsv, .xlsx or .jsonl.")],
    annotator: Annotated[str | None, Option(metavar="NAME", help="Fills the annotator column.")] = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Write a sheet to label elsewhere."""
    return evalkit.template(study, file, annotator=annotator, workspace=workspace)


@app.command("import")
def import_labels(
    study: Study,
    file: Annotated[str, Argument(help="A table of task_id, label, annotator and rationale.")],
    resolutions: Annotated[bool, Option("--resolutions", help="The rows are resolutions.")] = False,
    annotator: Annotated[str | None, Option(metavar="NAME", help="For rows that name none.")] = None,
    revise: Annotated[
        bool, Option("--revise", help="Let a row replace its author's earlier answer.")
    ] = False,
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Bring labels in, all or none."""
    return evalkit.import_labels(
        study,
        file,
        resolutions=resolutions,
        annotator=annotator,
        revise=revise,
        columns=mapping(column),
        from_tool=from_tool,
        workspace=workspace,
    )


@app.command()
def calibrate(
    study: Study,
    judge: Annotated[
        list[str] | None, Option(metavar="NAME", help="Default: the protocol's. Repeatable.")
    ] = None,
    verdicts: Verdicts = None,
    agreement: Annotated[float | None, Option(help="Raise this floor for one run.")] = None,
    kappa: Annotated[float | None, Option(help="Raise this floor for one run.")] = None,
    no_notebook: NoNotebook = False,
    column: Columns = None,
    from_tool: FromTool = None,
    workspace: Workspace = None,
    _: Json = False,
) -> object:
    """Measure judges against gold, and freeze the report."""
    return evalkit.calibrate(
        study,
        judges=judge or (),
        verdicts=verdicts,
        agreement=agreement,
        kappa=kappa,
        notebook=not no_notebook,
        columns=mapping(column),
        from_tool=from_tool,
        workspace=workspace,
    )
