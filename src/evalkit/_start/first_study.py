"""A study, its calibration and its suite, made from one table by the ordinary commands."""

import re
from collections import Counter
from pathlib import Path
from string import Template

from evalkit._judges.recorded import judge_columns, verdict_tables
from evalkit._judges.saving import as_toml
from evalkit._readers import Role
from evalkit._readers.columns import fold
from evalkit._scales import PASS_FAIL, Categories
from evalkit._start.layout import TEMPLATES
from evalkit._start.table import StartingTable
from evalkit._study.import_labels import import_labels
from evalkit._study.items import Pack
from evalkit._study.masking import Masker
from evalkit._study.pack import pack
from evalkit._study.register import register
from evalkit._suite.gating.baseline import Pin, baseline
from evalkit._suite.gating.gate import run
from evalkit._suite.publishing.publish import publish
from evalkit._values.errors import BadInputError
from evalkit._values.wording import count
from evalkit._workspace import is_name

SUBJECT = "agent"
_PILOT = 40
_RUBRIC = (
    "Use your own judgement. If something is wrong, say what in the rationale, with a #tag for its kind."
)
_EARLIER = (
    "The labels came before the registration (when the study's rules were fixed), in the table that the "
    "study was started from. So the people may have seen a judge's verdicts, and a judge may have been tuned "
    "on these items."
)


def as_name(text: str) -> str:
    """A file's or a column's name, fit to name a study or an annotator."""
    return text if is_name(text) else re.sub(r"\W+", "-", text)[:64].strip("-")


def _write(template: str, path: Path, **values: object) -> None:
    text = Template((TEMPLATES / "table" / template).read_text(encoding="utf-8")).substitute(values)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def make_study(root: Path, study: str, question: str, given: StartingTable) -> Pack:
    labels = [row | {"annotator": as_name(row["annotator"])} for row in given.labels]
    people, labelled = dict.fromkeys(x["annotator"] for x in labels), Counter(x["task_id"] for x in labels)
    judges = [*dict.fromkeys(row["judge"] for row in given.verdicts)]
    for judge in judges:
        _write("judge.toml", root / "protocols/judges.toml", name=as_toml(judge))
    _write(
        "study.toml",
        root / f"protocols/{study}.toml",
        question=as_toml(question),
        rubric=as_toml(_RUBRIC),
        judges=as_toml(judges),
        scale=as_toml(given.scale.written) + "\nordered = false" * isinstance(given.scale, Categories),
        dev_share=0 if judges else 0.4,
        labels_per_item=min(2, *labelled.values()) if labels else 1,
        limitations=as_toml([_EARLIER] if labels else []),
        annotators="\n".join(f'{as_toml(name)} = {{ kind = "human" }}' for name in people or ["me"]),
    )
    register(study, workspace=root)
    if not labels:
        return pack(study, given.items, pilot=True, sample=min(_PILOT, len(given.items)), workspace=root)
    packed = pack(study, [row for row in given.items if row["task_id"] in labelled], workspace=root)
    import_labels(study, labels, workspace=root)
    return packed


def gate_columns(given: StartingTable) -> dict[str, str]:
    """The mapping by which a gate reads the same table, in which an item's id is its case's."""
    columns = {ours: name for ours, name in given.columns.items() if ours != "task_id"}
    if given.table.ids_made or (given.tool and "task_id" not in given.columns):
        return columns
    name = given.columns["task_id"] if given.tool else given.table.heading("task_id")
    return columns if fold(name) in ("id", "caseid") and not given.tool else columns | {"case_id": name}


def make_suite(root: Path, study: str, judge: str, given: StartingTable) -> Pin:
    """The baseline is read just as a gate will read the table. BadInputError says why there is none."""
    rows, inputs = given.items, {row.get("input") for row in given.items}
    said = [given.scale.parse(row["label"]) for row in given.verdicts if row["judge"] == judge]
    if given.scale != PASS_FAIL:
        raise BadInputError(
            "A suite must say which answers on this scale pass a gate (min_rating or pass_labels), and only "
            "you can choose those."
        )
    if None in inputs or not given.table.has("output"):
        raise BadInputError("Each test case needs an input and an output, and some rows lack one of them.")
    if repeats := len(rows) - len(inputs):
        raise BadInputError(
            f"Inputs repeat, in {count(repeats, 'row')}, and a suite's baseline needs exactly one output for "
            "each input."
        )
    if blank := len(rows) - len(said):
        raise BadInputError(
            f"{judge} has no verdict on {count(blank, 'row')}, and a suite's baseline needs a verdict on "
            "every row."
        )
    table, tool, columns = given.source, given.tool, gate_columns(given)
    (verdicts,) = verdict_tables([table], "case_id", columns, tool)
    if not tool and judge not in judge_columns(verdicts, given.scale, [judge]):
        raise BadInputError(
            f'A gate that read this table would take "label" for the verdicts of {judge}. Give the "label" '
            "column another name."
        )
    floor = round(max(said.count(True) / len(said) - 0.05, 0), 6)
    path, mask = root / f"protocols/suites/{study}.toml", Masker()
    _write("suite.toml", path, judge=as_toml(judge), study=as_toml(study), pass_threshold=floor)
    ids = given.read(role=Role.CASES, required=["case_id"], columns=columns).ids("case_id")
    cases = [
        {"case_id": key, "input": mask(row["input"]), "expected": mask(row.get("reference", ""))}
        | {"family": row["family"], "cluster": row["cluster"]}
        for key, row in zip(ids, rows, strict=True)
    ]
    publish(study, cases, workspace=root)
    first = run(
        study, table, subject=SUBJECT, verdicts=[table], columns=columns, from_tool=tool, workspace=root
    )
    return baseline(first.id, workspace=root)
