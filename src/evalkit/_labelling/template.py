"""The rows of a sheet to label elsewhere, which `import` reads back."""

from itertools import chain, product
from pathlib import Path
from typing import get_args

from evalkit._labelling.content import PILOT_PROMPT, Answers
from evalkit._labelling.item_display import Passage, Section, passages
from evalkit._labelling.queue import (
    Slot,
    are_enough,
    in_earlier_round,
    is_outdated,
    is_swapped,
    labellers,
    shuffled,
    stage,
)
from evalkit._rendering.result import Result
from evalkit._rendering.spreadsheet import DropDown, Guide, write_sheet
from evalkit._study.changes import require_labelling
from evalkit._study.criterion import Criterion
from evalkit._study.gold import State
from evalkit._study.labels import Label
from evalkit._study.sheet import SIDE_WORDS, id_in_sheet, outputs_by_side, sides_code
from evalkit._study.study import Study
from evalkit._values.errors import BadInputError
from evalkit._workspace import Location, Workspace

_OUTDATED = ", before the question or rubric changed"


class Template(Result):
    """A sheet that was written.

    Attributes
    ----------
    study, file, annotator, resolutions
        As they were given.
    items, left_out
        How many items the sheet has, and how many it leaves out because they need no answer.
    cut
        How many cells were shortened to fit Excel.
    answers
        What may be written under label, in words.

    Examples
    --------
    >>> evalkit.template("support-answers", "all.csv").answers
    'pass or fail'
    """

    study: str
    file: str
    annotator: str | None
    items: int
    left_out: int
    cut: int
    answers: str
    resolutions: bool = False


def template(
    study: str,
    file: Location,
    *,
    annotator: str | None = None,
    resolutions: bool = False,
    workspace: Location | None = None,
) -> Template:
    """Write a study's items to a spreadsheet, for someone to label there. `import` reads it back.

    The sheet shows no judge's verdict and nobody else's label. The latest round's items come first.

    Parameters
    ----------
    study
        The study's name.
    file
        The sheet to write: .xlsx, .csv, .tsv or .jsonl. It must not exist.
    annotator
        Who will fill it in. Items that they have labelled are left out, unless the rubric has changed since.
    resolutions
        Write the disagreements instead, with each label and rationale, for `import --resolutions`.
    workspace
        Default: the nearest folder with protocols/.

    Returns
    -------
    Template

    Examples
    --------
    >>> evalkit.template("support-answers", "you.xlsx", annotator="you").left_out
    0
    """
    found = Study(Workspace.find(workspace), study)
    for evidence in (found.folder.parent, found.ledger.folder):
        if Path(file).resolve().is_relative_to(evidence):
            raise BadInputError(
                f"{file} would be inside {evidence.name}/, where evalkit keeps its own files. Write the "
                "sheet to another folder."
            )
    require_labelling(found)
    if annotator is not None:
        found.protocol.annotator(annotator)
    wanted = _wanted(found, annotator, resolutions)
    rows = _rows(found, wanted, annotator, resolutions)
    guide = _guide(found, rows, resolutions)
    answers = {_answers(criterion) for criterion in found.protocol.by_criterion.values()}
    return Template(
        study=study,
        file=str(file),
        annotator=annotator,
        items=len(wanted),
        left_out=len(found.items) - len(wanted),
        cut=write_sheet(file, [*rows[0]], ([*row.values()] for row in rows), overwrite=False, guide=guide),
        answers=answers.pop() if len(answers) == 1 else "an answer to the row's question",
        resolutions=resolutions,
    )


def _wanted(study: Study, annotator: str | None, resolutions: bool) -> dict[str, list[Slot]]:
    """By item, in the screen's order: what is in dispute, or else what this annotator may yet label."""
    wanted: dict[str, list[Slot]] = {}
    for key, name in product(shuffled(study, annotator), study.protocol.by_criterion):
        slot, state = Slot(key, name), study.item_gold(key, name).state
        is_over = in_earlier_round(study, slot) and are_enough(study, labellers(study, slot))
        to_label = is_outdated(study, own) if (own := _own(study, slot, annotator)) else not is_over
        if state is State.UNRESOLVED if resolutions else to_label and state is not State.EXCLUDED:
            wanted.setdefault(key, []).append(slot)
    if not wanted and resolutions:
        raise BadInputError(f'"{study.name}" has no disagreement to resolve, so no sheet was written.')
    if not wanted:
        way_out = " For a sheet that includes their items, leave out --annotator." if annotator else ""
        raise BadInputError(
            f'No item of "{study.name}" is left for {annotator or "anyone"} to label.{way_out}'
        )

    def place(slot: Slot) -> tuple[int, int]:
        return stage(study, slot, () if resolutions else _own(study, slot, annotator)), len(
            labellers(study, slot)
        )

    return dict(sorted(wanted.items(), key=lambda pair: min(map(place, pair[1]))))


def _own(study: Study, slot: Slot, annotator: str | None) -> list[Label]:
    return [line for line in study.labels.live(*slot) if line.annotator == annotator]


def _rows(
    study: Study, wanted: dict[str, list[Slot]], annotator: str | None, resolutions: bool
) -> list[dict[str, str]]:
    swapped = {key: is_swapped(study, annotator, key) for key in wanted}
    views = {key: [*passages(study.items[key].view(), swapped[key])] for key in wanted}
    used = {passage.section for view in views.values() for passage in view}
    sections = [section for section in get_args(Section) if section in used]
    earlier = {x: own[-1] for x in chain(*wanted.values()) if (own := _own(study, x, annotator))}
    rows = []
    for slot in chain(*wanted.values()):
        (key, name), rationale = slot, ""
        row = {"task_id": id_in_sheet(study, key)} | {x: _cell(views[key], x) for x in sections}
        if study.protocol.paired:
            row["sides"] = sides_code(study.items[key], swapped[key])
        if name is not None:
            criterion = study.protocol.by_criterion[name]
            row |= {"criterion": name, "question": f"{criterion.question} ({_answers(criterion)})"}
        if resolutions:
            row["disagreement"] = _disagreement(study, slot, annotator)
        elif slot in earlier:
            shown = Answers(study, annotator, slot).shown(earlier[slot])
            row["earlier"], rationale = f"You answered {shown.answer}{_OUTDATED}.", shown.rationale
        elif earlier:
            row["earlier"] = ""
        # By this, `import` tells whether the rubric has changed since the sheet was written.
        row["registration"] = study.registration.id
        rows.append(row | {"annotator": annotator or "", "label": "", "rationale": rationale})
    return rows


def _disagreement(study: Study, slot: Slot, annotator: str | None) -> str:
    lines = study.labels.live(*slot) + study.labels.live(*slot, resolutions=True)
    return "\n\n".join(
        f"{x.annotator} {'resolved as' if x.is_resolution else 'answered'} {x.answer}"
        + f"{_OUTDATED * x.is_outdated}. {x.rationale}".rstrip()
        + " (They saw left and right the other way round.)" * bool(x.mirrored and x.rationale)
        for x in map(Answers(study, annotator, slot).shown, lines)
    )


def _guide(study: Study, rows: list[dict[str, str]], resolutions: bool) -> Guide:
    why = 'Write your reason under "rationale".' if resolutions else 'A note under "rationale" is optional.'
    if study.pilot and study.pilot == study.items.keys() and not resolutions:
        why = f'Under "rationale": {PILOT_PROMPT}'
    task = (
        f'The items are on the next tab, one in each row. Read each, and choose your answer under "label". '
        f"{why} If you cannot decide, leave the row blank. Do not change the other columns."
    )
    guide = Guide([("What to do", task)], [])
    for name, asked in study.protocol.by_criterion.items():
        rubric = [("" if n else "Rubric", line) for n, line in enumerate(asked.rubric.splitlines())]
        guide.rows.extend([("", ""), (f"Question{asked.place}", asked.question), *rubric])
        scale, start = asked.scale, len(guide.rows)
        # A number stays a number, so that typing it gives the same as choosing it.
        words = [x.point if type(x.point) in (int, float) else scale.word(x.point) for x in scale.buttons]
        words = [*outputs_by_side(False)] if scale.paired else words
        guide.rows.extend(("" if n else "Answers", word) for n, word in enumerate(words))
        if places := [n for n, row in enumerate(rows) if row.get("criterion") == name]:
            guide.drop_downs.append(
                DropDown([*rows[0]].index("label"), places, range(start, len(guide.rows)))
            )
    return guide


def _answers(criterion: Criterion) -> str:
    return SIDE_WORDS if criterion.scale.paired else criterion.scale.choices


def _cell(view: list[Passage], section: Section) -> str:
    titled = section in ("transcript", "workspace")
    texts = (f"[{x.title}]\n{x.text}" if titled else x.text for x in view if x.section == section)
    return "\n\n".join(texts)
