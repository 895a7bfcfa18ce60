"""`init`: an empty workspace, or one that is as far along as a table allows."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit._agree.ratings import names_in
from evalkit._ledger import Ledger
from evalkit._readers import Columns, Source
from evalkit._scales import PASS_FAIL, Point, typed_scale
from evalkit._start.first_study import SUBJECT, as_name, gate_columns, make_study, make_suite
from evalkit._start.layout import TEMPLATES, Started, files_under, lay_out, left_unfinished
from evalkit._start.table import StartingTable
from evalkit._study.calibration.result import Calibration
from evalkit._study.calibration.rules import Outcome, Reason
from evalkit._study.calibration.run import calibrate
from evalkit._study.items import Pack
from evalkit._suite.gating.baseline import Pin
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count, some
from evalkit._workspace import Location, Workspace, is_name, lines

_MADE = ("protocols/**/*", "labels/**/*", "reports/**/*", "verdicts/*")
_VERDICTS = "verdicts/{}.jsonl"


class StartedStudy(Started):
    """A workspace that was started from a table. Its exit code is its calibration's, if it has one.

    Attributes
    ----------
    study, pack
        The study's name, and its items: a pilot, or the rows that have a label.
    calibration
        If the table has judges' verdicts.
    baseline
        If a suite was made, its baseline: the scores of the table's outputs.
    notes
        What was left out, and why.
    advice, next_step
        What to do next, and its command.

    Examples
    --------
    >>> evalkit.init("mine", table="example/orders/week-1.jsonl", study="orders").next_step
    'evalkit label orders --annotator me --workspace mine'
    """

    study: str
    pack: Pack
    calibration: Calibration | None
    baseline: Pin | None
    notes: tuple[str, ...]
    advice: str
    next_step: str

    @property
    def exit_code(self) -> int:
        return self.calibration.exit_code if self.calibration else 0


def init(
    directory: Location = ".",
    *,
    table: Source | None = None,
    study: str | None = None,
    question: str | None = None,
    people: Sequence[str] | str | None = None,
    judges: Sequence[str] | str | None = None,
    scale: str | Sequence[Point] | None = None,
    columns: Columns = None,
    from_tool: str | None = None,
) -> Started:
    """Make a workspace with the notebooks and commented templates, or start a study from one table.

    If the table has only items, up to 40 are drawn for you to read and label first. If it has people's labels
    too (`people`), they are imported, ready to try a judge on. If it also has judges' verdicts (`judges`),
    the judges are tested against the labels, and the first that passes gets a suite to gate on. No file is
    overwritten.

    Parameters
    ----------
    directory
        The folder to make the workspace in. With a table, the folder must be new, or hold nothing but the
        table and hidden files.
    table
        A table (CSV, Excel, JSON Lines or Parquet) with a row for each item, and columns such as input and
        output. It needs no ids.
    study
        The name of the study and its suite. Default: the table's file name.
    question
        The question that people and judges answer about each item. Default: "Is this output acceptable?"
    people
        The table's columns that hold people's labels, one column for each person.
    judges
        The table's columns that hold judges' verdicts, one column for each judge.
    scale
        The possible answers: ratings, such as 1,2,3,4,5, or categories, such as complied,refused. Default:
        pass and fail.
    columns, from_tool
        As for `pack`.

    Returns
    -------
    Started
        From a table, a StartedStudy.

    Examples
    --------
    >>> first, again = evalkit.init("mine"), evalkit.init("mine")
    >>> again.created, again.kept == first.created
    ((), True)
    """
    folder, templates = Path(directory), files_under(TEMPLATES, "protocols/**/*")
    if table is None:
        if any([study, question, people, judges, scale, columns, from_tool]):
            raise BadInputError(
                "--study, --question, --people, --judges, --scale, --column and --from describe a table. Add "
                "--table FILE, or leave them out to make an empty workspace."
            )
        return lay_out(folder, templates)
    file = Path(table) if isinstance(table, str | os.PathLike) else None
    if file == Path("-"):
        raise BadInputError("The table is read several times, so it cannot be standard input. Name a file.")
    study = study or as_name(Path(file.name.removesuffix(".gz")).stem if file else "") or "study"
    given = StartingTable(table, typed_scale(scale) if scale else PASS_FAIL, columns or {}, from_tool)
    given.take(names_in(people), names_in(judges))
    if not is_name(study) or study.casefold() == "judges":
        given.causes.append(f'"{study}" cannot name a study. Give --study another name, such as my-study.')
    spellings: dict[str, str] = {}
    for name in names_in(people):
        if (other := spellings.setdefault(as_name(name).casefold(), name)) != name:
            given.causes.append(
                f'The columns "{other}" and "{name}" would both be the annotator "{as_name(name)}". Rename '
                "one of them, so that they differ in a letter or a digit."
            )
    left = left_unfinished(folder)
    present = sorted({*folder.glob("[!.]*")} - {*left})
    if others := [x.name for x in present if not file or x.resolve() != file.resolve()]:
        given.causes.append(f"{folder} is not empty: it has {some(others, 3)}. Name a new folder.")
    if given.causes:
        raise BadInputError(f"{' '.join(dict.fromkeys(given.causes))} Nothing was made.")
    # The work is done aside, so that a refusal leaves nothing behind.
    with TemporaryDirectory(prefix="evalkit-") as aside:
        lay_out(root := Path(aside), templates)
        packed = make_study(root, study, question or "Is this output acceptable?", given)
        notes, calibration, pin = tuple(_left_out(given, packed)), None, None
        if given.verdicts:
            labelled, verdicts = {row["task_id"] for row in given.labels}, root / _VERDICTS.format(study)
            lines.append(verdicts, lines.encode(x for x in given.verdicts if x["task_id"] in labelled))
            calibration = calibrate(study, verdicts=verdicts, workspace=root)
        files, tested = files_under(root, *_MADE), calibration.judges if calibration else {}
        if passed := [name for name, judge in tested.items() if judge.outcome is Outcome.GRADUATED]:
            try:
                pin, files = make_suite(root, study, passed[0], given), files_under(root, *_MADE)
            except BadInputError as error:
                way_out = "To write a suite yourself, start from protocols/suites/llm_judge.toml.example."
                notes += (f"No suite was made, so there is nothing to gate on yet. {error} {way_out}",)
    for part in left:
        shutil.rmtree(part)
    started = dict(lay_out(folder, files)) | _next(study, given, calibration, pin, folder)
    calibration = calibration and Ledger(Workspace.find(folder)).read(Calibration, calibration.id)
    return StartedStudy(
        **started, study=study, pack=packed, calibration=calibration, baseline=pin, notes=notes
    )


def _left_out(given: StartingTable, packed: Pack) -> Iterator[str]:
    if given.unused:
        yield (
            f"These columns were not used: {some(given.unused, 10)}. If any holds people's labels or a "
            "judge's verdicts, run init again in a new folder, and name the column in --people or --judges."
        )
    if given.labels and (bare := len(given.items) - packed.items):
        yield f"The study leaves out {count(bare, 'row')} with no label."
    if packed.masked or packed.cut:
        yield (
            f"In the study's copy of the items, evalkit masked {count(packed.masked, 'secret')} (such as API "
            f"keys) and shortened {count(packed.cut, 'over-long text')}. Your table is unchanged."
        )


def _next(
    study: str, given: StartingTable, found: Calibration | None, pin: Pin | None, folder: Path
) -> dict[str, str]:
    def command(*words: str) -> str:
        return shlex.join(["evalkit", *words, *["--workspace", str(folder)] * (folder != Path())])

    verdicts = ["--verdicts", str(folder / _VERDICTS.format(study))]
    if not given.labels:
        advice = (
            "The pilot is a sample to read before you write a rubric; it never tests a judge. Label each "
            "item, and note what is wrong with a #tag, such as #wrong-total. notebooks/explore.ipynb then "
            "counts the tags. To open the labelling screen:"
        )
        words = ["label", study, "--annotator", "me"]
    elif not found:
        advice = (
            "The labels are imported. 40% of the items are for improving a judge, and the rest are kept to "
            f"test it. Describe a judge in {folder / 'protocols/judges.toml'} (or work in "
            "notebooks/develop.ipynb), then see how well it agrees with the labels:"
        )
        words = ["try", study]
    elif pin:
        advice = (
            "To gate a new version of your system, make a table like this one, with the same inputs, the new "
            "outputs and the judge's verdicts on those outputs. Then run this command with that file's name "
            "in both places:"
        )
        file = str(given.source) if isinstance(given.source, str | os.PathLike) else "FILE"
        words = ["gate", study, file, "--verdicts", file, "--subject", SUBJECT]
        words += [word for pair in gate_columns(given).items() for word in ("--column", "=".join(pair))]
        words += ["--from", given.tool] if given.tool else []
    elif Reason.DISAGREEMENTS_UNRESOLVED in found.reasons:
        advice = (
            "People's labels are tied on some items. Decide those items with the command below, giving your "
            f"own name as --annotator. Then test the judges again: "
            f"`{command('calibrate', study, *verdicts)}`."
        )
        words = ["audit", study, "--annotator", as_name(given.labels[0]["annotator"])]
    elif found.outcome is Outcome.NOT_GRADUATED:
        advice = (
            "Read the items that the best judge got wrong, with the command below. If you then change the "
            "judge, test it on a new round of items, since it has been tuned on these."
        )
        words = ["try", study, "--judge", found.leader[0], *verdicts]
    else:
        advice, words = "To see what the study needs next:", ["status"]
    return {"advice": advice, "next_step": command(*words)}
