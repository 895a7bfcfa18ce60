import csv
import errno
import json
import os
import resource
import subprocess

import openpyxl
import pytest
import workspaces
from labelling.sessions import answers, stored
from labelling.studies import KINDS, study
from openpyxl.utils.escape import unescape

import evalkit
from evalkit._labelling.item_display import passages
from evalkit._readers.transcripts import as_transcript
from evalkit._rendering.spreadsheet import write_sheet
from evalkit._values.item_view import ItemView

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
IDS = ["007", "7", "1e3", "NA", "=1+1", "-5", "'quoted", 'é,"x"', "_x0041_", "-1", "'-1", "a\x1bb", "a␛b"]


def read(path):
    if path.suffix == ".xlsx":
        return [[cell or "" for cell in row] for row in openpyxl.load_workbook(path).active.values]
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        return [[*rows[0]], *([*row.values()] for row in rows)]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [*csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t")]


def fill_in(path, label="pass"):
    """As a person would, leaving the other cells as they are."""
    header, *rows = read(path)
    rows = [[*row[:-2], label, "fine"] for row in rows]
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for row in book.active.iter_rows(min_row=2):
            row[-2].value, row[-1].value = label, "fine"
        book.save(path)
    elif path.suffix == ".jsonl":
        workspaces.write_rows(path, [dict(zip(header, row, strict=True)) for row in rows])
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows([header, *rows])


@pytest.fixture
def root(tmp_path):
    return workspaces.study(tmp_path, rows=workspaces.items(8, family="hidden"), labelled=False)


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_text_in_a_csv_file_never_starts_a_formula(tmp_path, suffix):
    path = tmp_path / f"x{suffix}"
    write_sheet(path, ["=head"], [[cell] for cell in [*FORMULAS, "\r=1", -1.5, "a=b", "\x1b[0m", True]])
    cells = [cell for (cell,) in read(path)]
    assert cells == ["'=head", *(f"'{text}" for text in FORMULAS), "'\r=1", "-1.5", "a=b", "␛[0m", "true"]


def test_text_stays_text_and_numbers_stay_numbers_in_excel(tmp_path):
    texts = [*FORMULAS, "007", "#N/A", "_x0041_"]
    write_sheet(tmp_path / "x.xlsx", ["x"], [[cell] for cell in [*texts, "\0\ud800", -1.5, 7, float("nan")]])
    cells = openpyxl.load_workbook(tmp_path / "x.xlsx").active["A"][1:]
    assert [(unescape(c.value), c.data_type) for c in cells[:-3]] == [(t, "s") for t in [*texts, "␀\ufffd"]]
    assert [cell.value for cell in cells[-3:]] == [-1.5, 7, None]


def test_a_cell_too_long_for_excel_is_cut_visibly_and_counted(tmp_path):
    fits, too_long = "x" * 32_767, f"start{'😀' * 20_000}end"
    assert write_sheet(tmp_path / "x.xlsx", ["a", "b"], [[fits, too_long]]) == 1
    whole, cut = read(tmp_path / "x.xlsx")[1]
    assert whole == fits
    assert len(cut.encode("utf-16-le")) <= 2 * 32_767
    assert f"[{20_000 - cut.count('😀'):,} characters cut to fit Excel]" in cut
    assert (cut[:5], cut[-3:]) == ("start", "end")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "x.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(evalkit.BrokenRunError, match="No space left"):
        write_sheet(tmp_path / "x.csv", ["a"], [[1]])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl"])
def test_import_reads_a_filled_template_back(tmp_path, suffix):
    rows = [{"task_id": key, "output": '=HYPERLINK("x")\nmore'} for key in IDS]
    root, path = workspaces.study(tmp_path, rows=rows, labelled=False), tmp_path / f"sheet{suffix}"
    assert evalkit.template("s", path, annotator="a", workspace=root).items == len(IDS)
    fill_in(path)
    evalkit.import_labels("s", path, workspace=root)
    assert answers(root) == sorted((key, 1, "fine") for key in IDS)


def test_a_sheet_has_a_row_for_each_criterion_that_is_left(tmp_path):
    root, path = study(tmp_path, KINDS["graded"], 2), tmp_path / "c.xlsx"
    evalkit.import_labels("s", workspaces.labels({"t000": 2}, "c", criterion="depth"), workspace=root)
    result = evalkit.template("s", path, annotator="c", workspace=root)
    assert (result.items, result.answers, len(read(path))) == (2, "1, 2, 3, 4 or 5", 4)
    assert ["depth", "Is it deep? (1, 2, 3, 4 or 5)"] in [row[3:5] for row in read(path)]
    fill_in(path, 4)
    evalkit.import_labels("s", path, workspace=root)
    assert [label for _, (label, _) in sorted(stored(root).items())] == [4, 2, 4, 4]


@pytest.fixture
def pairs(tmp_path):
    """A preference study, and the rows of a's sheet, which c fills in."""
    root = study(tmp_path, KINDS["preference"], 12)
    evalkit.template("s", root / "a.csv", annotator="a", workspace=root)
    header, *rows = read(root / "a.csv")
    assert header == [
        "task_id",
        "input",
        "left",
        "right",
        "sides",
        "registration",
        "annotator",
        "label",
        "rationale",
    ]
    return root, [dict(zip(header, row, strict=True)) | {"annotator": "c"} for row in rows]


@pytest.mark.parametrize(("word", "side"), [("Left", "left"), (2, "right")])
def test_a_preference_sheet_hides_the_order_and_import_restores_it_whoever_fills_it_in(pairs, word, side):
    root, rows = pairs
    evalkit.import_labels("s", [row | {"label": word} for row in rows], workspace=root)
    assert stored(root) == {(row["task_id"], None): (row[side][0].lower(), "") for row in rows}
    assert {row[side][0] for row in rows} == {"A", "B"}
    assert len({row["sides"] for row in rows}) == len(rows)


def test_a_preference_whose_side_is_unknown_is_refused(pairs):
    root, (row, other, *_) = pairs
    bare = {key: row[key] for key in ("task_id", "annotator")}
    for given, cause in [
        (row | {"label": "a"}, "Write left, right or tie"),
        (row | {"label": "left", "sides": other["sides"]}, "cannot be read"),
        (bare | {"label": "a", "left": row["left"]}, "cannot be read"),
        (bare | {"label": "left"}, "without the sheet's sides column"),
    ]:
        with pytest.raises(evalkit.BadInputError, match=cause):
            evalkit.import_labels("s", [given], workspace=root)
    assert stored(root) == {}


def test_a_workbook_that_finds_no_room_gives_one_message(tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    root = workspaces.study(tmp_path, rows=workspaces.items(200), labelled=False)
    command = workspaces.command("template", "s", "x.xlsx")
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, preexec_fn=little_room)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "x.xlsx cannot be written" in done.stderr
    assert not (root / "x.xlsx").exists()


def test_a_template_is_blind_shuffled_and_leaves_out_what_is_done(root):
    given = workspaces.labels({"t000": True}, "a") + workspaces.labels({"t001": False}, "b")
    evalkit.import_labels("s", given, workspace=root)
    result = evalkit.template("s", root / "a.csv", annotator="a", workspace=root)
    header, *rows = read(root / "a.csv")
    assert header == ["task_id", "input", "output", "registration", "annotator", "label", "rationale"]
    rest = [evalkit.register("s", workspace=root).id, "a", "", ""]
    assert sorted(rows) == [[f"t00{i}", f"question {i}", f"answer {i}", *rest] for i in range(1, 8)]
    assert rows[:-1] != sorted(rows[:-1])
    assert (result.items, result.left_out) == (7, 1)


@pytest.mark.parametrize(
    ("name", "annotator", "cause"),
    [
        ("mine.csv", None, "already exists"),
        ("x.xls", None, "must end in"),
        ("missing/x.csv", None, "cannot be written"),
        ("labels/s/a.jsonl", None, "evalkit keeps its own files"),
        ("x.csv", "nobody", "not a registered annotator"),
    ],
)
def test_a_template_that_cannot_be_written_changes_nothing(root, name, annotator, cause):
    (root / "mine.csv").write_text("hours of labels")
    before = set(root.rglob("*"))
    with pytest.raises(evalkit.BadInputError, match=cause):
        evalkit.template("s", root / name, annotator=annotator, workspace=root)
    assert (set(root.rglob("*")), (root / "mine.csv").read_text()) == (before, "hours of labels")


def test_a_result_is_named_after_its_own_call_when_ids_repeat():
    def calls(*names):
        made = [{"id": "1", "function": {"name": name, "arguments": "{}"}} for name in names]
        return {"role": "assistant", "content": None, "tool_calls": made}

    result = {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "ok"}]}
    transcript = as_transcript([calls("unanswered"), calls("find", "find", "pay"), result, result, result])
    titles = [
        passage.title for passage in passages(ItemView(transcript=transcript)) if passage.kind == "result"
    ]
    assert titles == ["Result of find (1)", "Result of find (2)", "Result of pay"]


def test_tau_bench_transcripts_are_shown_whole(shared):
    for run in json.loads((shared / "formats" / "tau-bench-transcripts.json").read_text()):
        shown = list(passages(ItemView(transcript=as_transcript(run["traj"]))))
        said = [message["content"] for message in run["traj"] if message.get("content")]
        assert [passage.text for passage in shown if passage.kind != "call"] == said
        tools = [message["name"] for message in run["traj"] if message["role"] == "tool"]
        assert [passage.title for passage in shown if passage.kind == "result"] == [
            f"Result of {x}" for x in tools
        ]


def drop_downs(path):
    """What each cell of the table offers."""
    book = openpyxl.load_workbook(path)
    return {
        cell: [row[0].value for row in book["Rubric"][rule.formula1.removeprefix("Rubric!")]]
        for rule in book.active.data_validations.dataValidation
        for cell in str(rule.sqref).split()
    }


def test_a_workbook_has_the_rubric_on_its_first_tab_and_each_rows_scale_in_a_drop_down(tmp_path):
    kind = KINDS["graded"]._replace(keys="", tables=KINDS["graded"].tables + "scale = [1, 2, 3]")
    root, path = study(tmp_path, kind, 2), tmp_path / "c.xlsx"
    evalkit.template("s", path, annotator="c", workspace=root)
    first = [*openpyxl.load_workbook(path).worksheets[0].values]
    assert {("Question on depth", "Is it deep?"), ("Rubric", "1: shallow. 5: profound.")} < {*first}
    assert [row[3] for row in read(path)] == ["criterion", *["coherence", "depth"] * 2]
    assert read(path)[0][7] == "label"
    assert drop_downs(path) == {
        "H2": ["pass", "fail"],
        "H3": [1, 2, 3],
        "H4": ["pass", "fail"],
        "H5": [1, 2, 3],
    }
    book = openpyxl.load_workbook(path)
    assert book.active["B2"].alignment.wrap_text
    book.active["H3"] = 2
    book.save(path)
    done = evalkit.import_labels("s", path, workspace=root)
    assert (done.blank, stored(root)) == (3, {(read(path)[2][0], "depth"): (2, "")})


def test_a_sheet_of_the_disagreements_comes_back_as_resolutions(tmp_path):
    root, path = study(tmp_path, KINDS["preference"], 6, given=("a", "a")), tmp_path / "disputes.xlsx"
    with pytest.raises(evalkit.BadInputError, match="no disagreement"):
        evalkit.template("s", path, resolutions=True, workspace=root)
    dissent = workspaces.labels(dict.fromkeys(workspaces.truth(5), "b"), "b", rationale="Riper.")
    evalkit.import_labels("s", dissent, revise=True, workspace=root)
    said = workspaces.cli(root, "template", "s", path.name, "--resolutions", "--annotator", "c").out
    assert "evalkit import s disputes.xlsx --resolutions" in said
    header, *cells = read(path)
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    for row in rows:
        apples, berries = ("left", "right") if row["left"][0] == "A" else ("right", "left")
        assert row["disagreement"].startswith(f"a answered {apples}.\n\nb answered {berries}. Riper.")
    assert drop_downs(path) == {"I2:I6": ["left", "right", "tie"]}
    fill_in(path, "left")
    assert evalkit.import_labels("s", path, resolutions=True, workspace=root).added == 5
    assert stored(root, resolutions=True) == {
        (x["task_id"], None): (x["left"][0].lower(), "fine") for x in rows
    }
