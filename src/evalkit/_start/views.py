"""A new workspace and the demo, as a person reads it."""

import shlex
from pathlib import Path

from evalkit._rendering.blocks import Banner, Block, Bullets, Command, Heading, Text, Tone, view
from evalkit._rendering.numbers import interval
from evalkit._rendering.tables import listing
from evalkit._start.demo import Attempt, Demo
from evalkit._start.layout import Started
from evalkit._start.start import StartedStudy
from evalkit._study.calibration.result import Calibration
from evalkit._study.develop.result import Tried
from evalkit._study.views import tables
from evalkit._study.views.verdict import headline, limitations, verdict
from evalkit._values.wording import count, some


@view.register
def _(result: Demo) -> list[Block]:
    (first, second), pin = result.attempts, result.baseline
    return [
        Heading("A warning: judges that sound plausible need not be any good"),
        *_calibration(result.calibration, result.workspace),
        Heading("Building a judge: improve it on the dev share, then face the hold-out once"),
        *_attempt(first, result.workspace),
        Heading("That hold-out is spent, so a second study has fresh items"),
        *_attempt(second, result.workspace),
        Heading("Keeping it good: each later round checks the judge on new traffic"),
        *_calibration(result.week, result.workspace),
        Heading("The demo is ready. Gate a reworded agent, read a judge's misses, or label items yourself:"),
        Text(f"The baseline of {pin.suite} is pinned, and passes {interval(pin.pass_rate)}."),
        Command(f"cd {shlex.quote(result.workspace)}"),
        Command(f"evalkit gate {pin.suite} example/{pin.suite}/candidate.csv --subject {pin.subject}"),
        Command(f"evalkit try {first.holdout.study}"),
        Command(f"evalkit label {result.calibration.study} --annotator you"),
    ]


def _attempt(attempt: Attempt, workspace: str) -> list[Block]:
    return [_try(attempt.first_try), _try(attempt.better_try), *_calibration(attempt.holdout, workspace)]


def _try(tried: Tried) -> Text:
    judge = tried.judges[tried.judge]
    faults = f" It gave no verdict on {judge.faults:,}." if judge.faults else ""
    return Text(f"On the dev share, {tried.judge} agrees with gold on {interval(judge.agreement)}.{faults}")


def _calibration(result: Calibration, workspace: str) -> list[Block]:
    # Overall figures can clear the thresholds while a family does not.
    why = [
        Text(f"{name} falls short on {', '.join(judge.reasons)}.")
        for name, judge in result.judges.items()
        if judge.reasons and result.split
    ]
    report = [Text(f"Report: {Path(workspace, result.report)}")] if result.report else []
    return [*headline(result), *listing(tables.judges(result)), *why, *report]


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


@view.register
def _started_study(result: StartedStudy) -> list[Block]:
    items = f"{'a pilot of ' * result.pack.pilot}{count(result.pack.items, 'item')}"
    made = f"Started the study {result.study} in {result.workspace}, with {items}."
    blocks: list[Block] = [Banner(made, Tone.GOOD)]
    if found := result.calibration:
        limits = [Heading("Limitations"), *limitations(found)] if found.shows_statistics else []
        report = Text(f"Report: {Path(result.workspace, found.report or '')}")
        blocks = [*verdict(found), *limits, Heading(made), report]
    if pin := result.baseline:
        blocks.append(
            Text(f"The suite {pin.suite} is published. Its baseline passes {interval(pin.pass_rate)}.")
        )
    notes = [Bullets(result.notes)] if result.notes else []
    return [*blocks, *notes, Heading("Next"), Text(result.advice), Command(result.next_step)]
