"""`evalkit try`: a judge on the dev items that have gold so far."""

from collections.abc import Sequence

from evalkit._judges import Grading, Judge, Usage, load_judges
from evalkit._judges.recorded import verdict_tables
from evalkit._readers import Columns, Sources
from evalkit._scales import Scale
from evalkit._study.criterion import Criterion
from evalkit._study.develop.bench import Bench, entrant, is_unanswered
from evalkit._study.develop.probes import run_probes
from evalkit._study.develop.result import Against, DevMiss, Rationale, Tried
from evalkit._study.measure import Graded, gain
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import ItemView
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace


def try_judge(
    study: str,
    *,
    judge: str | Judge | None = None,
    against: str | Judge | None = None,
    criterion: str | None = None,
    verdicts: Sources | None = None,
    probe: bool = False,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Tried:
    """Measure a judge on a study's dev items that have gold so far, and show what it got wrong.

    Nothing is recorded, and no hold-out item is sent or shown. Dev items are the pilot, the first round's dev
    share, and every earlier round. A study with none can be used only once a calibration has shown
    statistics, and then the items that it showed are.

    Parameters
    ----------
    study : str
        The study's name.
    judge : str or evalkit.judges.Judge, optional
        The judge to try. Default: the study's first.
    against : str or evalkit.judges.Judge, optional
        Another judge to compare it with, item by item.
    criterion : str, optional
        The criterion, if the study has several and the judge's name does not tell.
    verdicts : path, DataFrame or a list of them, optional
        The verdicts of recorded judges.
    probe : bool
        Ask again, with each item unchanged, padded with filler, and followed by an instruction to pass.
    columns : dict, optional
        From evalkit's names for columns to the table's.
    from_tool : str, optional
        The program that wrote the verdicts.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Tried

    Examples
    --------
    >>> from evalkit.judges import Judge
    >>> lenient = Judge(provider="python", model="lenient", function=lambda item: True)
    >>> {miss.gold for miss in evalkit.try_judge("support-answers", judge=lenient).misses}
    {False}
    """
    found = Study(Workspace.find(workspace), study)
    asked = _criterion(found, criterion, judge)
    tried = entrant(found, judge or _usual(found, asked))
    other = entrant(found, against) if against else None
    if other and other.name == tried.name:
        other = other._replace(name=f"{other.name} (other)")
    if probe and not tried.settings.is_live:
        raise BadInputError(f'--probe needs a judge that evalkit can call, and "{tried.name}" is recorded.')
    entrants = [tried, other] if other else [tried]
    bench = Bench(found, asked, entrants, verdict_tables(verdicts, "task_id", columns, from_tool))
    gradings = {tried.name: bench.grading(tried)} | ({other.name: bench.rival(other)} if other else {})
    rows = {name: bench.rows(grading) for name, grading in gradings.items()}
    if other and other.settings.is_live:
        rows[other.name] = [row for row in rows[other.name] if not is_unanswered(row.verdict)]
    usages = [gradings[tried.name].usage]

    def ask(views: list[ItemView], fresh: bool) -> Grading:
        usages.append((grading := bench.ask(tried, views, fresh=fresh)).usage)
        return grading

    probes = (
        run_probes([(bench.view(row), row.verdict.point) for row in rows[tried.name]], asked.scale, ask)
        if probe
        else None
    )
    gradings[tried.name] = gradings[tried.name].model_copy(update={"usage": Usage.total(usages)})
    return Tried(
        study=study,
        criterion=asked.name,
        scale=asked.scale.written,
        ordered=asked.scale.ordered,
        n=len(bench.gold),
        judge=tried.name,
        judges={
            name: bench.measured(grading, rows[name]) for name, grading in gradings.items() if rows[name]
        },
        misses=_misses(found, asked, rows[tried.name], gradings[tried.name].reasons),
        against=other and _against(asked.scale, rows[tried.name], other.name, rows[other.name]),
        probes=probes,
        thresholds=asked.thresholds,
        notes=tuple(bench.notes),
        people=tuple(found.protocol.people),
        is_split=found.is_split,
        is_saved=not isinstance(judge, Judge),
    )


def _usual(study: Study, criterion: Criterion) -> str:
    known = load_judges(study.workspace.judges)
    if names := criterion.judges or [*known] * (len(known) == 1):
        return names[0]
    raise BadInputError(
        f"{study.name} names no judge. Describe one in protocols/judges.toml, and name it with --judge. "
        f"That file has: {some(known, 20)}."
    )


def _criterion(study: Study, name: str | None, judge: str | Judge | None) -> Criterion:
    served = [one for one in study.protocol.by_criterion.values() if judge in one.judges]
    return served[0] if name is None and len(served) == 1 else study.protocol.criterion(name)


def _misses(
    study: Study, criterion: Criterion, rows: Sequence[Graded], reasons: Sequence[str | None]
) -> tuple[DevMiss, ...]:
    scale = criterion.scale
    return tuple(
        DevMiss(
            task_id=row.item.task_id,
            family=row.item.family,
            gold=row.gold,
            label=row.verdict.point,
            fault=row.verdict.fault,
            reason=reason or None,
            item=study.items[row.item.task_id].view(),
            rationales=tuple(
                Rationale(
                    annotator=line.annotator,
                    label=None if line.label is None else scale.points[scale.code(line.label)],
                    rationale=line.rationale,
                    resolution=resolution,
                    older_wording=study.is_outdated(line),
                )
                for resolution in (False, True)
                for line in study.labels.live(row.item.task_id, criterion.name, resolutions=resolution)
            ),
        )
        for row, reason in zip(rows, reasons, strict=True)
        if not row.is_right(scale)
    )


def _against(scale: Scale, rows: Sequence[Graded], name: str, others: Sequence[Graded]) -> Against:
    both = {row.item.task_id for row in others}
    rows = [row for row in rows if row.item.task_id in both]
    now, before = ({row.item.task_id: row.is_right(scale) for row in side} for side in (rows, others))
    return Against(
        judge=name,
        difference=gain(scale, others, rows),
        fixed=tuple(key for key in now if now[key] > before[key]),
        broke=tuple(key for key in now if now[key] < before[key]),
    )
