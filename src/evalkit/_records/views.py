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

_MEANINGS = {
    "graduated": "graduated: the judge agreed with the labels well enough to be used in a gate.",
    "not_graduated": "not graduated: the judge fell short on the statistics named under Reasons "
    "(family_alpha is α within one group of items).",
    "undecided": "undecided: more labels are needed to tell whether the judge is good enough.",
    "void": "void: the calibration could not decide, for the reason in its row, such as missing labels.",
    "post hoc": "post hoc: the judge was tested after results on these labels had been seen, so it may have "
    "been tuned to them.",
}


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
            "status_today": judge.standing.replace("_", " "),
            "alpha": judge.alpha,
            "alpha.threshold": part.alpha_threshold,
            "labelled_by": part.gold and part.gold.kind.replace("ai", "AI"),
            "record": short_id(found.id),
        }
        for found, criterion, part in parts
        for name, judge in part.judges.items()
    ]
    claims = {
        f"In {found.study}{f', round {found.round}' * bool(found.round)}, the judges that graduated are "
        f"{part.gold.claim}.": None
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
        shown = {"post hoc" for *_, part in parts for judge in part.judges.values() if judge.post_hoc}
        shown |= {judge.outcome for *_, part in parts for judge in part.judges.values()}
        blocks.append(Bullets([meaning for word, meaning in _MEANINGS.items() if word in shown]))
    if regressions:
        blocks += [
            Heading("Regressions: gates that scored below their baseline"),
            *listing(regressions, most=None),
        ]
    if not blocks:
        return [Text("No calibration or regression is recorded yet. `evalkit status` gives the next step.")]
    return [*blocks, Text("For the full explanation of a row, run `evalkit show RECORD`.")]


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
    notes: list[Block] = (
        [Heading("Notes, which are not damage"), Bullets(result.notes)] if result.notes else []
    )
    if result.problems:
        found = f"Some stored files are not as evalkit wrote them: {count(len(result.problems), 'problem')}."
        advice = "This check changed nothing. Mend each problem, then run `evalkit verify` again."
        return [Banner(found, Tone.BAD, advice), Bullets(result.problems), *notes]
    found = f"Nothing is damaged: {count(result.records, 'record')} and all labels are as evalkit wrote them."
    since = f"Everything that {result.since} had is still here." if result.since else ""
    return [Banner(found, Tone.GOOD, since), *notes]
