"""A table with no id column, and verdicts in a column for each judge."""

import hashlib
import json

import pandas as pd
import pytest
import workspaces as w
from readers.reading import read, refusal

import evalkit
from evalkit._judges.recorded import given_verdicts, verdict_tables
from evalkit._readers import Role, read_table

HELLO = [{"role": "user", "content": "Hello"}]
ROWS = [
    {"input": "2 + 2?", "output": "4", "a": "pass", "b": "pass", "gpt": "pass"},
    {"input": "2 + 2?", "output": "4", "a": "pass", "b": "pass", "gpt": "fail"},
    {"input": "2 + 3?", "output": "é\nno", "a": "fail", "b": "fail", "gpt": "fail"},
    {"input": "Hi", "output": "", "transcript": HELLO, "a": "fail", "b": "fail", "gpt": None},
]
GPT = '[gpt]\nprovider = "recorded"\nmodel = "gpt"'


def made(**shown):
    text = json.dumps(shown, sort_keys=True, separators=(",", ":"))
    return f"id-{hashlib.sha256(text.encode()).hexdigest()[:16]}"


FIRST = made(input="2 + 2?", output="4")
IDS = [FIRST, f"{FIRST}#2", made(input="2 + 3?", output="é\nno"), made(input="Hi", transcript=HELLO)]


def ids(role, source, **options):
    table = read(role, source, **options)
    assert table.ids_made
    return table.ids("case_id" if role in ("cases", "outputs") else "task_id")


def said(rows, *expected, **columns):
    tables = verdict_tables(rows, "task_id", columns, None)
    given = given_verdicts(tables, "task_id", {"x", "y", *IDS}, expected)
    return {judge: [one.verdict.passed for one in found.values()] for judge, found in given.items()}


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.json", "t.jsonl", "t.parquet"])
def test_an_items_id_is_what_it_shows_in_any_format(tmp_path, name):
    frame, path = pd.DataFrame(ROWS).iloc[:, ::-1].rename(columns=str.title), tmp_path / name
    if name in ("t.csv", "t.xlsx"):
        frame["Transcript"] = frame["Transcript"].map(json.dumps, na_action="ignore")
    {
        "t.csv": lambda: frame.to_csv(path, index=False, sep=";", lineterminator="\r\n"),
        "t.xlsx": lambda: frame.to_excel(path, startrow=2, index=False),
        "t.json": lambda: frame.to_json(path),
        "t.jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "t.parquet": lambda: frame.to_parquet(path),
    }[name]()
    assert ids("items", path) == ids("verdicts", path, columns={"judge": "gpt"}) == ids("items", ROWS) == IDS
    assert read("items", path).dropped == ("Gpt", "B", "A")


def test_one_file_is_a_studys_items_labels_and_verdicts(root):
    rows = [row | {"gpt": row["gpt"] or "fail"} for row in ROWS]
    w.study(root, rows=rows, labelled=False, judges_toml=GPT, judges='["gpt"]')
    labels = [{key: cell for key, cell in row.items() if key != "gpt"} for row in rows]
    assert evalkit.import_labels("s", labels, workspace=root).added == 8
    agreement = w.calibrate(root, rows).judges["gpt"].agreement
    assert (agreement.n, agreement.value) == (4, 0.75)
    assert "must be the same in every file" in refusal(said, [{"output": "4", "gpt": "pass"}], "gpt")


def test_a_row_for_each_annotator_is_still_one_item():
    rows = [row | {"annotator": name, "label": row[name]} for row in ROWS for name in "ab"]
    assert ids("labels", rows) == [key for key in IDS for _ in "ab"]
    assert ids("items", rows) == IDS


def test_a_case_is_its_input_whatever_the_output(root):
    w.write_suite(root, scorer="llm_judge", judge="gpt")
    (root / "protocols/judges.toml").write_text(GPT)
    assert ids("cases", ROWS[1:]) == [made(input=row["input"]) for row in ROWS[1:]]
    assert "row 2: this input is also at the cases table, row 1" in refusal(ids, "cases", ROWS)
    evalkit.publish("q", ROWS[1:], workspace=root)
    later = [ROWS[3], ROWS[2] | {"output": "5", "gpt": "pass"}, ROWS[1]]
    run = evalkit.run("q", later, subject="agent", verdicts=later, workspace=root)
    assert run.counts == {"pass": 1, "fail": 1, "error": 1, "skipped": 0}
    assert len({*ids("outputs", [row | {"trial": n} for n, row in enumerate(ROWS[:2])])}) == 1


@pytest.mark.parametrize("role", ["items", "verdicts", "cases", "outputs"])
@pytest.mark.parametrize("name", ["uuid", "Key", "trace_id", "sampleId"])
def test_an_id_under_another_name_is_not_passed_over(role, name):
    rows = [{name: str(n), "input": str(n), "output": "x", "judge": "j"} for n in range(2)]
    assert f"_id={name}." in refusal(read, role, rows)
    assert not read(role, rows, columns={"id": name}).ids_made


def test_a_column_that_cannot_be_the_id_is_no_obstacle():
    assert ids("items", [row | {"user_id": "ann", "paid": str(n)} for n, row in enumerate(ROWS)]) == IDS


@pytest.mark.parametrize(
    ("role", "rows", "words"),
    [
        ("items", [{"family": "x"}], "Or add the input or output of each row"),
        ("items", [{"output": "", "family": "x"}], "row 1: there is no task_id, and no input"),
        ("outputs", [{"output": "x"}], "Or add the input of each row"),
        ("cases", [{"input": "x"}, {"expected": "y"}], "row 2: there is no case_id, and no input"),
    ],
)
def test_no_id_and_nothing_shown_is_refused(role, rows, words):
    assert words in refusal(read, role, rows)


def test_each_judge_has_its_column_and_an_empty_cell_is_no_verdict():
    rows = [{"id": "x", "GPT 4": "pass", "judge": "", "score": 5}, {"id": "y", "GPT 4": "fail", "judge": "1"}]
    assert said(rows, "gpt-4", "judge", "absent") == {"gpt-4": [True, False], "judge": [True]}
    assert 'no column "label"' in refusal(said, rows[:1], "absent")
    assert 'row 1: gpt "maybe" is not pass or fail' in refusal(said, [{"id": "x", "gpt": "maybe"}], "gpt")


def test_a_persons_label_is_not_taken_for_the_judges_verdict():
    rows = [{"id": "x", "label": "pass", "gpt": "fail"}]
    assert said(rows, "gpt") == {"gpt": [False]}
    assert said(rows, "gpt", label="label") == said([rows[0] | {"judge": "gpt"}], "gpt") == {"gpt": [True]}
    assert said([rows[0] | {"gpt": "It reads well."}], "gpt") == {"gpt": [True]}


@pytest.mark.parametrize("cell", ["", "error"])
def test_a_judge_that_failed_on_every_row_does_not_get_the_persons_labels(cell):
    assert True not in said([{"id": "x", "label": "pass", "gpt": cell}], "gpt").get("gpt", [])


@pytest.mark.parametrize(("person", "signature"), [("Label", {}), ("ann", {"Annotator": "ann"})])
def test_a_judge_with_no_column_does_not_get_the_persons_labels(person, signature):
    def read_with(people, **columns):
        tables = verdict_tables([{"id": "x", "label": "pass"} | signature], "task_id", columns, None)
        return given_verdicts(tables, "task_id", {"x"}, ["gpt"], people=people)["gpt"]["x"].verdict.passed

    assert "pass --column label=label" in refusal(read_with, [person])
    assert read_with([person], label="label") is read_with(["bob"]) is True


def test_verdicts_under_the_heading_judge_are_not_taken_for_names():
    rows = [{"id": "x", "label": "pass", "judge": "fail"}, {"id": "y", "label": "pass", "judge": "pass"}]
    assert 'from the judge gpt. Its "judge" column holds "fail", "pass"' in refusal(said, rows, "gpt")


def test_only_a_judges_column_may_not_be_there_twice(save):
    assert said(save("id,gpt,note,note\nx,pass,,\n"), "gpt") == {"gpt": [True]}
    assert "two columns for the judge" in refusal(said, save("id,gpt,gpt\nx,pass,fail\n"), "gpt")


def test_a_family_is_spelled_as_the_stored_one():
    table = read_table([{"family": "sales"}, {"family": "billing"}], role=Role.ITEMS, required=["family"])
    table.require_spelled_as("family", ["Billing", "billing"])
    said = refusal(table.require_spelled_as, "family", ["Billing"])
    assert 'row 2: family "billing" differs from "Billing", which is stored already, only in case' in said


def test_families_that_look_the_same_are_told_how_they_differ():
    table = read_table(
        [{"family": "caf\u00e9"}, {"family": "cafe\u0301"}], role=Role.ITEMS, required=["family"]
    )
    assert "only in how Unicode encodes its accents" in refusal(table.words, "family")
