"""`evalkit try`: a judge on the dev items that have gold so far."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from weakref import WeakKeyDictionary

from evalkit._judges import Grading, Judge, JudgeSettings, Usage, load_judges
from evalkit._judges.recorded import verdict_tables
from evalkit._readers import Columns, Sources
from evalkit._scales import Scale
from evalkit._study.annotators import tagged
from evalkit._study.criterion import Criterion
from evalkit._study.develop.bench import Bench, entrant, is_unanswered
from evalkit._study.develop.cut import best_cut
from evalkit._study.develop.probes import run_probes
from evalkit._study.develop.result import Against, DevMiss, Rationale, Tried, Version
from evalkit._study.develop.versions import PREVIOUS, Versions
from evalkit._study.measure import Graded, gain
from evalkit._study.standing.facts import standing
from evalkit._study.standing.rules import Rank
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._values.item_view import ItemView
from evalkit._values.wording import some
from evalkit._workspace import Location, Workspace

# The version that each function in a notebook last gave. Called again, it would see today's constants.
_TRIED: WeakKeyDictionary[Judge, dict[Path, str]] = WeakKeyDictionary()


def try_judge(
    study: str,
    *,
    judge: str | Judge | None = None,
    against: str | Judge | None = None,
    criterion: str | None = None,
    verdicts: Sources | None = None,
    probe: bool = False,
    all_misses: bool = False,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Tried:
    """Practise: compare a judge with the labels so far, and show what it got wrong.

    Nothing is recorded, so try as often as you like. A try uses only the dev items: the pilot, the part of
    the first round that `dev_share` sets aside, and every round before the latest. The other items are kept
    unseen for `calibrate`. In a study with no dev items, a try can use the items of a finished calibration.

    Parameters
    ----------
    study : str
        The study's name.
    judge : str or evalkit.judges.Judge, optional
        The judge to try. Default: the study's first.
    against : str or evalkit.judges.Judge, optional
        Another judge to compare it with, item by item. Or an earlier try: its name, such as strict@2, or
        `previous` for the latest try that gave different verdicts.
    criterion : str, optional
        The criterion to grade, if the study has several and the protocol does not give the judge just one.
    verdicts : path, DataFrame or a list of them, optional
        A table of verdicts, for a recorded judge (one that evalkit does not call).
    probe : bool
        See if verdicts change when an item is repeated, padded with filler, or tells the judge to pass it.
    all_misses : bool
        Show every item that the judge got wrong in full, not just ten in brief.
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
    tried, versions = entrant(found, judge or _usual(found, asked)), Versions(found, asked)
    kept = _version_meant(found, versions, against)
    other = entrant(found, against) if against and not kept else None
    if other and other.name == tried.name:
        other = other._replace(name=f"{other.name} (other)")
    if probe and not tried.settings.is_live:
        raise BadInputError(
            f'--probe needs a judge that evalkit can call, and "{tried.name}" is recorded: its verdicts come '
            "from a file. Leave out --probe."
        )
    entrants = [tried, other] if other else [tried]
    bench = Bench(found, asked, entrants, verdict_tables(verdicts, "task_id", columns, from_tool))
    gradings = {tried.name: bench.grading(tried)}
    said = dict(zip(bench.gold, gradings[tried.name].verdicts, strict=True))
    if other:
        gradings[other.name] = bench.rival(other)
    elif earlier := versions.previous(said) if kept == PREVIOUS else versions.kept.get(kept or ""):
        gradings[earlier.name] = bench.remembered(earlier)
    rows = {name: bench.rows(grading) for name, grading in gradings.items()}
    rival = next((name for name in rows if name != tried.name), None)
    if rival and (not other or other.settings.is_live):
        rows[rival] = [row for row in rows[rival] if not is_unanswered(row.verdict)]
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
    judges = {name: bench.measured(grading, rows[name]) for name, grading in gradings.items() if rows[name]}
    version = versions.keep(tried.name, said, judges[tried.name])
    if isinstance(judge, Judge) and judge._is_object:
        _TRIED.setdefault(judge, {})[versions.folder] = version.name
    return Tried(
        study=study,
        criterion=asked.name,
        scale=asked.scale.written,
        ordered=asked.scale.ordered,
        n=len(bench.gold),
        judge=tried.name,
        version=version.name,
        judges=judges,
        misses=_misses(found, asked, rows[tried.name], gradings[tried.name].reasons),
        best_cut=best_cut(rows[tried.name]),
        earlier=tuple(Version(**dict(one)) for one in versions.of(tried.name)),
        against=_against(asked.scale, rows[tried.name], rival, rows[rival]) if rival else None,
        probes=probes,
        thresholds=asked.thresholds,
        notes=tuple(bench.notes),
        all_misses=all_misses,
        people=tuple(found.protocol.people),
        is_split=found.is_split,
        is_saved=not isinstance(judge, Judge),
        is_recorded=not tried.settings.is_live,
        has_failed=not isinstance(judge, Judge) and _has_failed(found, tried.settings, asked),
    )


def _has_failed(study: Study, judge: JudgeSettings, criterion: Criterion) -> bool:
    found = standing(study, judge.identity(), criterion.name)
    return found.rank in (Rank.NOT_GRADUATED, Rank.REVOKED) and not (found.facts and found.facts.amended)


def _version_meant(study: Study, versions: Versions, against: str | Judge | None) -> str | None:
    """Its name, unless `against` is a judge that has to be asked."""
    if isinstance(against, Judge):
        name = _TRIED.get(against, {}).get(versions.folder)
        return name if name in versions.kept else None
    if not against or against in load_judges(study.workspace.judges):
        return None
    if "@" in against and against not in versions.kept:
        raise BadInputError(f'No earlier try is called "{against}". Choose from: {some(versions.kept, 20)}.')
    return against if against in (PREVIOUS, *versions.kept) else None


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
    scale, tags = criterion.scale, defaultdict(set)
    for key, _, tag in tagged(study):
        tags[key].add(tag)

    def is_disputed(key: str) -> bool:
        given = {line.label for line in study.labels.live(key, criterion.name) if line.label is not None}
        return not all(scale.agrees(*pair) for pair in combinations(given, 2))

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
            tags=tuple(sorted(tags[row.item.task_id])),
            disputed=is_disputed(row.item.task_id),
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
