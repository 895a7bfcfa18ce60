"""A new workspace and the demo, as a person reads it."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from evalkit._rendering.blocks import Banner, Block, Bullets, Command, Heading, Listing, Text, Tone, view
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
    blocks: list[Block] = [
        Text(
            "This demo tests judges against stored labels. Your labels would come from people; a model made "
            "the demo's. Brackets hold 95% intervals."
        ),
        Heading("1. A warning: judges that sound plausible need not be any good"),
        *_calibration(result.calibration, result.workspace),
        Heading("2. Building a judge"),
        Text(
            "The labelled items are split in two. A judge is improved on one part (the dev share), then "
            "tested once on the other (the hold-out)."
        ),
        *_attempt(first, result.workspace),
        Heading("3. A second attempt, on fresh items"),
        Text(
            "The first hold-out has now been seen, so it cannot fairly test a judge that was changed since."
        ),
        *_attempt(second, result.workspace),
        Heading("4. A week later: the judge is checked on a new round of items"),
        *_calibration(result.week, result.workspace),
        Heading("The demo is ready"),
        Command(f"cd {shlex.quote(result.workspace)}"),
        Text(
            f"The suite {pin.suite} uses the judge that graduated. The agent's current outputs are its "
            f"baseline, with a pass rate of {interval(pin.pass_rate)}. Gate a new version of the agent "
            "against them:"
        ),
        Command(f"evalkit gate {pin.suite} example/{pin.suite}/candidate.csv --subject {pin.subject}"),
        Text("Read what a judge got wrong:"),
        Command(f"evalkit try {first.holdout.study}"),
        Text("Label some items yourself:"),
        Command(f"evalkit label {result.calibration.study} --annotator you"),
    ]
    return [*_explained_once(blocks)]


def _explained_once(blocks: Iterable[Block]) -> Iterator[Block]:
    """Every calibration explains its terms, and the demo shows four."""
    seen = set[object]()
    for block in blocks:
        if isinstance(block, Banner):
            yield replace(block, detail="") if block.detail in seen else block
            seen.add(block.detail)
        elif isinstance(block, Listing) and not block.header:
            yield Listing((), [row for row in block.rows if tuple(row) not in seen])
            seen.update(map(tuple, block.rows))
        else:
            yield block


def _attempt(attempt: Attempt, workspace: str) -> list[Block]:
    return [_try(attempt.first_try), _try(attempt.better_try), *_calibration(attempt.holdout, workspace)]


def _try(tried: Tried) -> Text:
    judge = tried.judges[tried.judge]
    said = f"agrees with the labels on {interval(judge.agreement)}."
    if judge.faults:
        said = (
            f"crashes on {count(judge.faults, 'item')}, since its code did not foresee their order numbers."
        )
    return Text(f"On the dev share, the judge {tried.judge} {said}")


def _calibration(result: Calibration, workspace: str) -> list[Block]:
    report = [Text(f"Report: {Path(workspace, result.report)}")] if result.report else []
    return [*headline(result), *listing(tables.judges(result)), *report]


@view.register
def _started(result: Started) -> list[Block]:
    kept = f"These files were there already, and are unchanged: {some(result.kept)}." if result.kept else ""
    return [
        Banner(f"The workspace is ready, with {count(len(result.created), 'new file')}.", Tone.GOOD, kept),
        Text(
            f"To start a study, copy {Path(result.workspace, 'protocols/study.toml.example')} to NAME.toml "
            "in the same folder, and edit the copy. In the workspace, `evalkit status` gives each next step."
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
            Text(
                f"The table's inputs are now the test cases of the suite {pin.suite}. Its outputs are the "
                f"baseline that later gates compare with: their pass rate is {interval(pin.pass_rate)}."
            )
        )
    notes = [Bullets(result.notes)] if result.notes else []
    return [*blocks, *notes, Heading("Next"), Text(result.advice), Command(result.next_step)]
