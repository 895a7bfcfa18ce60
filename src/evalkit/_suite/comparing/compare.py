"""Two sets of outputs, case by case."""

from contextlib import nullcontext
from typing import Any

from evalkit._judges import JudgeSettings, prefer
from evalkit._ledger import Ledger
from evalkit._readers import Columns, Source, Sources
from evalkit._rendering.terminal import progress
from evalkit._study.standing.cache import trusted_since
from evalkit._study.standing.facts import standing, whole
from evalkit._study.study import Study
from evalkit._suite.comparing.comparison import SIDES, Comparison, Pairwise
from evalkit._suite.publishing.judge_keys import criteria_of, judge_of
from evalkit._suite.publishing.publication import Publication, published
from evalkit._suite.scoring import outcomes, rows
from evalkit._suite.scoring.first_verdicts import FirstVerdicts
from evalkit._suite.scoring.score import Scoring
from evalkit._suite.scoring.submission import Submission, read_submission
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace


def compare(
    suite: str,
    a: Source,
    b: Source,
    *,
    pairwise: bool = False,
    verdicts_a: Sources | None = None,
    verdicts_b: Sources | None = None,
    columns: Columns = None,
    from_tool: str | None = None,
    workspace: Location | None = None,
) -> Comparison:
    """Score two sets of outputs, and record how B differs from A.

    Parameters
    ----------
    suite : str
        A published suite.
    a : path, DataFrame or list of dict
        The first table of outputs.
    b : path, DataFrame or list of dict
        The second table of outputs.
    pairwise : bool
        Also ask the suite's judge which output is better, in both orders.
    verdicts_a : table or list of tables, optional
        A recorded judge's verdicts on A.
    verdicts_b : table or list of tables, optional
        That judge's verdicts on B.
    columns : dict, optional
        The tables' own name for a column that evalkit knows by another name.
    from_tool : str, optional
        The program that wrote the files.
    workspace : path, optional
        Default: the nearest folder with protocols/.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> evalkit.compare("support", "example/baseline.csv", "example/candidate.csv").difference.value < 0
    True
    """
    ledger = Ledger(Workspace.find(workspace))
    first = FirstVerdicts(ledger)
    with progress("Reading the outputs"):
        version = published(ledger, suite)
        given = [
            read_submission(version, *side, columns, from_tool, pairwise=pairwise)
            for side in ((a, verdicts_a), (b, verdicts_b))
        ]
        sides = [Scoring(ledger, version, submission, first) for submission in given]
    settings = version.settings
    judge = judge_of(ledger.workspace, version, settings.judge) if pairwise else None
    if judge and not judge.is_live:
        raise BadInputError(
            f'--pairwise needs a judge that evalkit can call, and the verdicts of "{settings.judge}" come '
            "from a file. Leave out "
            "--pairwise, or name another judge in the suite."
        )
    for side in sides:
        # A judge shows its own progress.
        with nullcontext() if side.judges else progress("Scoring"):
            side.run()
    preferences = _pairwise(ledger, version, judge, *given) if judge else None
    with progress("Comparing"):
        scored, fields = [side.scored() for side in sides], dict[str, Any]()
        for name, side, (cases, results, trials) in zip("ab", sides, scored, strict=True):
            fields[name] = outcomes.tally_cases(cases, results, checked=bool(settings.checks))
            fields[f"checks_{name}"] = rows.by_check(settings.checks, cases, trials)
            fields[f"trials_{name}"] = settings.trials and rows.by_trials(cases, trials, settings.trials)
            fields[f"usage_{name}"] = side.usage
        used = judge or next((one.settings for one in sides[0].judges), None)
        result = Comparison(
            **dict(outcomes.difference(outcomes.paired(version.cases, scored[0].results, scored[1].results))),
            **fields,
            parents=tuple(filter(None, [version.id, preferences and preferences.calibration])),
            suite=suite,
            suite_version=version.suite_version,
            judge_identity=used.identity().id if used else None,
            verdicts_differed=sum(one.evidence.verdicts_differed for side in sides for one in side.judges),
            pairwise=preferences,
            cases=list(zip(scored[0].results, scored[1].results, strict=True)),
        )
        files = {name: outcomes.encode(side.results) for name, side in zip(SIDES, scored, strict=True)}
        return ledger.add(result, files | first.files())


def _pairwise(
    ledger: Ledger, suite: Publication, judge: JudgeSettings, a: Submission, b: Submission
) -> Pairwise:
    """Of each case, the first trial that both sides have, so that a case counts once."""
    settings, known = suite.settings, dict[str, Any]()
    study = Study(ledger.workspace, settings.study, ledger) if settings.study else None
    if study and len(criteria := criteria_of(study, settings.criterion)) == 1 and criteria[0].scale.paired:
        found = whole(standing(study, judge.identity(), criteria[0].name))
        known = {"standing": found.rank, "calibration": found.calibration, "n": found.n}
        known |= {"post_hoc": bool(found.post_hoc), "claim": found.claim}
    if not judge.has_credential():
        return Pairwise(skipped=True, reason="no_judge_credential", **known)
    pairs = {}
    for place, case in enumerate(suite.cases):
        for slot in [slot for slot in a.slots(place) if None not in (a.outputs[slot], b.outputs[slot])][:1]:
            pairs[case.case_id] = (
                a.view(slot, case.input, case.expected),
                b.view(slot, case.input, case.expected),
            )
    chosen = prefer(
        judge,
        list(pairs.values()),
        cache=ledger.workspace.cache,
        since=trusted_since(ledger, judge.identity()),
    )
    return Pairwise(**dict(chosen) | known | {"winners": dict(zip(pairs, chosen.winners, strict=True))})
