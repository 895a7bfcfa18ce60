"""Findings, results and a verification, as a person reads them."""

from evalkit._ledger.views import short_id
from evalkit._records.findings import CalibrationFinding, Findings, RegressionFinding
from evalkit._records.show import Results
from evalkit._records.verify import Verification
from evalkit._rendering.blocks import Banner, Block, Bullets, Heading, Listing, Text, Tone, view
from evalkit._rendering.numbers import number
from evalkit._rendering.tables import listing
from evalkit._suite.views import verdict as gate
from evalkit._values.wording import count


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
            "round": found.round,
            "criterion": criterion,
            "judge": name + " (post hoc)" * judge.post_hoc,
            "outcome": judge.outcome,
            "reasons": ", ".join(judge.reasons),
            "items": judge.n,
            "standing_today": judge.standing.replace("_", " "),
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
def _verification(result: Verification) -> list[Block]:
    if result.problems:
        banner = Banner(f"The evidence is not whole: {count(len(result.problems), 'problem')}.", Tone.BAD)
    else:
        since = f", and nothing is lost since {result.since}" if result.since else ""
        banner = Banner(
            f"The evidence is whole: {count(result.records, 'record')} and all labels{since}.", Tone.GOOD
        )
    return [banner, Bullets([*result.problems, *result.notes])]
