"""A workspace as a whole, as a person reads it."""

from pathlib import Path

from evalkit._overview.findings import CalibrationFinding, Findings, RegressionFinding
from evalkit._overview.monitor import Monitoring
from evalkit._overview.show import Results
from evalkit._overview.start import Started
from evalkit._overview.status import Status
from evalkit._overview.verify import Verification
from evalkit._study.calibration.standing import Rank
from evalkit._study.status import JudgeStatus
from evalkit._suite.views import verdict as gate
from evalkit._views.blocks import Banner, Block, Bullets, Heading, Listing, Text, Tone, view
from evalkit._views.numbers import interval, number
from evalkit._views.records import short_id, where
from evalkit._views.tables import listing
from evalkit._wording import count, some


@view.register
def _started(result: Started) -> list[Block]:
    kept = f"Left as they were: {some(result.kept)}." if result.kept else ""
    return [
        Banner(f"The workspace is ready, with {count(len(result.created), 'new file')}.", Tone.GOOD, kept),
        Text(
            f"Start from the templates in {Path(result.workspace, 'protocols')}; "
            "`evalkit status` gives each next step."
        ),
    ]


def _standing(name: str, judge: JudgeStatus) -> str:
    mark = Tone.GOOD.mark if judge.standing is Rank.GRADUATED else ""
    notes = [
        judge.standing.replace("_", " "),
        *(["post hoc"] if judge.post_hoc else []),
        *([f"add about {count(judge.more_items, 'item')}"] if judge.more_items else []),
        *filter(None, [judge.claim]),
    ]
    return f"{mark}{name}: {', '.join(notes)}"


@view.register
def _status(result: Status) -> list[Block]:
    blocks: list[Block] = []
    for name, study in result.studies.items():
        labels = ", ".join(f"{annotator} {n:,}" for annotator, n in study.labels.items())
        facts = [
            ["Items", f"{study.items:,}; {study.incomplete:,} lack labels, {study.unresolved:,} unresolved"],
            ["Labels", labels],
        ]
        if split := study.split:
            facts.insert(1, ["Split", f"{split.dev:,} in the dev share, {split.holdout:,} in the hold-out"])
        judges = [["Judge", _standing(*entry)] for entry in study.judges.items()]
        judges += [
            [f"Judge of {criterion}", _standing(*entry)]
            for criterion, part in study.criteria.items()
            for entry in part.judges.items()
        ]
        blocks += [
            Heading(f"Study {name}: {study.stage}"),
            Listing([], [*(facts if labels else []), *judges, ["Next", study.next_step]]),
        ]
    for name, suite in result.suites.items():
        state = f"version {suite.suite_version}, {count(suite.n, 'case')}" if suite.n else "not published"
        state += ", with unpublished changes" if suite.n and not suite.published else ""
        pins = [
            [f"Baseline of {pin.subject}", f"{pin.run}, {interval(pin.pass_rate)}"] for pin in suite.baselines
        ]
        blocks += [Heading(f"Suite {name}: {state}"), Listing([], [*pins, ["Next", suite.next_step]])]
    return blocks or [Text("There is no study or suite yet. Start from a template in protocols/.")]


@view.register
def _findings(result: Findings) -> list[Block]:
    parts = [
        (found, criterion, part)
        for found in result.findings
        if isinstance(found, CalibrationFinding)
        for criterion, part in found.by_criterion.items()
    ]
    calibrations = [
        {
            "at": found.at,
            "study": found.study + " (recheck)" * found.is_recheck,
            "criterion": criterion,
            "judge": name + " (post hoc)" * judge.post_hoc,
            "outcome": judge.outcome,
            "reasons": ", ".join(judge.reasons),
            "alpha": judge.alpha,
            "alpha.threshold": part.alpha_threshold,
            "gold": part.gold and part.gold.kind.replace("ai", "AI"),
            "record": short_id(found.id),
        }
        for found, criterion, part in parts
        for name, judge in part.judges.items()
    ]
    claims = {
        f"{found.study}: a graduate is {part.gold.claim}.": None
        for found, _, part in parts
        if part.gold and part.outcome == "graduated"
    }
    regressions = [
        {
            "at": f.at,
            "finding": f.summary,
            "verdict": gate.verdicts(f.verdict, f.override),
            "record": short_id(f.id),
        }
        for f in result.findings
        if isinstance(f, RegressionFinding)
    ]
    blocks: list[Block] = []
    if calibrations:
        blocks += [Heading("Calibrations"), *listing(calibrations, most=None), *map(Text, claims)]
    if regressions:
        blocks += [Heading("Regressions (eval_regression)"), *listing(regressions, most=None)]
    return blocks or [Text("No calibration or regression is recorded yet.")]


@view.register
def _results(result: Results) -> list[Block]:
    rows = [
        [
            f"{r.occurred_at:%Y-%m-%d %H:%M}",
            r.suite,
            r.subject_id,
            "–" if r.score is None else number(r.score),
            str(r.passed).lower(),
        ]
        for r in result.results[-50:]
    ]
    header = ["When (UTC)", "Suite", "Subject", "Score", "Passed"]
    return [Text(f"The latest {len(rows)} of {count(len(result.results), 'result')}."), Listing(header, rows)]


@view.register
def _monitoring(result: Monitoring) -> list[Block]:
    dropped = f"Dropped unread: {', '.join(result.dropped_columns)}." if result.dropped_columns else ""
    rows = [
        [name, interval(t.pass_rate), interval(t.score), gate.counts(t)]
        for name, t in result.subjects.items()
    ]
    return [
        Banner(f"Scored {result.pass_rate.n:,} of {count(result.offered, 'session')}.", detail=dropped),
        Listing(["Subject", "Pass rate", "Mean score", "Sessions"], rows),
        *where(result),
    ]


@view.register
def _verification(result: Verification) -> list[Block]:
    if result.problems:
        banner = Banner(f"The evidence is not whole: {count(len(result.problems), 'problem')}.", Tone.BAD)
    else:
        since = f", and nothing is lost since {result.since}" if result.since else ""
        banner = Banner(
            f"The evidence is whole: {count(result.records, 'record')} and all labels{since}.", Tone.GOOD
        )
    return [banner, Bullets([*result.problems, *result.notes])]
