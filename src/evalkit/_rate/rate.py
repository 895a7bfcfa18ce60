"""`rate`: what people would say of all the items, from a judge's verdicts and a few labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evalkit._agree.ratings import names_in
from evalkit._rate.export import write_export
from evalkit._rate.result import Rates, RoundRate, Waiting
from evalkit._rate.table import read_survey
from evalkit._readers import Source
from evalkit._rendering.plots import save_plot
from evalkit._scales import Point, typed_scale
from evalkit._study.calibration.pool import samples
from evalkit._study.study import Study
from evalkit._study.true_rates import surveyed
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace, is_name
from evalkit._workspace.files import require_expendable


def rate(
    source: Source,
    *,
    criterion: str | None = None,
    people: Sequence[str] | str | None = None,
    judge: str | None = None,
    by: str | None = None,
    cluster: str | None = None,
    scale: str | Sequence[Point] | None = None,
    export: Location | None = None,
    plot: Location | None = None,
    columns: Mapping[str, str] | None = None,
    workspace: Location | None = None,
) -> Rates:
    """Estimate what people would say of all the items, from a judge's verdicts and labels on a few.

    It gives the true pass rate, mean rating or share of each category, and how groups of items differ. The
    labels correct the judge's errors, so a poor judge only widens the intervals. Nothing is recorded.

    Parameters
    ----------
    source
        A study whose items were drawn with `pack --sample`. Or a table with a row for each item, in which
        the labelled rows were chosen at random within each group and verdict.
    criterion
        The criterion to estimate, if the study has several.
    people
        A table's columns of labels, which are empty on most rows. Their majority, or median, counts.
    judge
        A table's column of verdicts.
    by
        Also estimate and compare each group in this column of a table, such as each system.
    cluster
        The column that marks rows which are not independent, such as answers to one prompt; by default
        `cluster`, if the table has it.
    scale
        A table's ratings, such as 1,2,3,4,5, or its categories. By default, the values that it has.
    export
        Also write the figures and differences as .csv, .md or .tex.
    plot
        Save the plot as .png, .svg or .pdf.
    columns
        The file's own names for columns.
    workspace
        The study's workspace.

    Returns
    -------
    Rates

    Examples
    --------
    >>> rows = [{"gpt": "pass", "ann": label} for label in ["pass"] * 30 + ["fail"] * 10 + [None] * 760]
    >>> rows += [{"gpt": "fail", "ann": label} for label in ["fail"] * 20 + [None] * 180]
    >>> [found] = evalkit.rate(rows, people="ann", judge="gpt").rounds
    >>> found.judged.value, round(found.pass_rate.value, 2)
    (0.8, 0.6)
    """
    for file in (export, plot):
        require_expendable(file, [source])
    if names_in(people) and judge:
        if criterion:
            raise BadInputError(
                "--criterion only applies to a study. Leave it out, and give a table whose rows are all "
                "about one criterion."
            )
        stated = None if scale is None else typed_scale(scale)
        found, notes = read_survey(source, names_in(people), judge, by, cluster, stated, columns)
        rounds = (RoundRate.of(None, judge, found),)
        result = Rates(scale=found.scale.written, ordered=found.scale.ordered, rounds=rounds, notes=notes)
    elif bool(people) != bool(judge) and not _names_a_study(source):
        missing = (
            "--judge COLUMN, the judge's verdicts" if people else "--people COLUMNS, the people's labels"
        )
        raise BadInputError(f"To estimate from a table, rate needs labels and verdicts. Add {missing}.")
    elif any((people, judge, by, cluster, scale, columns)) or not _names_a_study(source):
        raise BadInputError(
            "For a table, name both its columns of people's labels and its column of verdicts, as in "
            "`evalkit rate FILE --people ann,bob --judge gpt`. For a study, run `evalkit rate STUDY` without "
            "--people, --judge, --by, --cluster, --scale or --column."
        )
    else:
        result = _of_study(Study(Workspace.find(workspace), str(source)), criterion)
    if export:
        write_export(result, export)
    if plot and result.rounds:
        save_plot(result, plot)
    return result


def _names_a_study(source: Source) -> bool:
    return isinstance(source, str) and is_name(source) and not Path(source).is_file()


def _of_study(study: Study, name: str | None) -> Rates:
    criterion = study.protocol.criterion(name)
    if not (drawn := [one._replace(criterion=criterion) for one in samples(study, criterion.name)]):
        first = f"evalkit pack {study.name} POOL --sample 100"
        draw = study.how_to_open_a_round(100) if study.latest.items else first
        raise BadInputError(
            f'The items of "{study.name}" were not drawn at random from a larger pool, so their labels '
            f"cannot estimate a pool's true rate. Draw a sample with `{draw}`, "
            "where POOL is your file of items, and label it."
        )
    return Rates(
        study=study.name,
        criterion=criterion.name,
        scale=criterion.scale.written,
        ordered=criterion.scale.ordered,
        rounds=tuple(
            RoundRate.of(one.round, one.draw.judge, surveyed(one)) for one in drawn if not one.waiting
        ),
        waiting=tuple(Waiting(name=one.round, items=one.waiting) for one in drawn if one.waiting),
    )
