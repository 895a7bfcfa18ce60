"""The files in promptfoo/ were written by promptfoo itself; remake.sh there writes them again."""

import json
from pathlib import Path

import pytest
import workspaces as w
from readers.reading import column, outputs, read, refusal, verdicts

import evalkit
from evalkit._readers import Role, read_table

SINGLE = Path(__file__).parent / "promptfoo" / "single.json"
MATRIX = SINGLE.with_name("matrix.jsonl")
GRADED = SINGLE.with_name("graded.jsonl")
STRIPPED = SINGLE.with_name("stripped.jsonl")
TOOL = {"tool": "promptfoo"}
# printf '[{"answer":"42"},"no id"]' | sha256sum
UNNAMED = "96cdbfadaa3f"


def test_a_failed_assertion_keeps_its_output_and_an_error_has_none():
    expected = {"007": "Paris", "7": "Lyon", UNNAMED: "42", "broken": None, "unchecked": "y", "nograder": "z"}
    assert outputs(SINGLE, tool="promptfoo") == expected


def test_cases_and_items_pair_with_the_outputs():
    cases, items = read("cases", SINGLE, tool="promptfoo"), read("items", SINGLE, tool="promptfoo")
    assert cases.ids("case_id") == items.ids("task_id") == [*outputs(SINGLE, tool="promptfoo")]
    assert cases.texts("expected")[:3] == items.texts("reference")[:3] == ["Paris", "Paris", None]
    assert items.words("family")[:2] == ["geography", None]


def test_only_what_was_really_graded_has_a_label():
    table = read("verdicts", SINGLE, tool="promptfoo")
    columns = table.ids("task_id"), table.words("judge"), table.labels("label"), table.numbers("score")
    assert {row for row in zip(*columns, strict=True) if row[2] is not None} == {
        ("007", "promptfoo", True, 1),
        ("007", "correct", True, 1),
        ("7", "promptfoo", False, 0.5),
        ("7", "correct", False, 0),
        ("7", "contains", True, 1),
        (UNNAMED, "promptfoo", False, 0.5),
        (UNNAMED, "correct", False, 0.5),
    }
    assert len(table) == 6 * 4


def test_providers_prompts_and_repeats_get_their_own_ids_in_one_cluster():
    assert outputs(MATRIX, tool="promptfoo") == {
        f"{UNNAMED}@{provider}@prompt{number}{repeat}": text
        for provider in ["left", "right"]
        for number, text in [(1, "42"), (2, "Say 42")]
        for repeat in ["", "#2"]
    }
    assert set(read("cases", MATRIX, tool="promptfoo").words("cluster")) == {UNNAMED}


def test_ratings_have_a_column_for_each_metric_and_the_groups_asked_for():
    table = read_table(
        SINGLE, role=Role.RATINGS, required=["task_id", "family"], tool="promptfoo", keep_all=True
    )
    assert table.names == ("task_id", "family", "promptfoo", "correct", "contains", "polite")
    assert table.labels("correct") == [True, False, False, None, None, None]


def test_any_variable_can_be_the_id():
    assert outputs(SINGLE, tool="promptfoo", columns={"case_id": "answer"})["Lyon"] == "Lyon"
    assert 'there is no "key"' in refusal(outputs, SINGLE, tool="promptfoo", columns={"case_id": "key"})


def test_a_sheet_is_read_plainly_and_other_json_is_refused(save):
    assert outputs(save("id,output\na,x\n"), tool="promptfoo") == {"a": "x"}
    plain = save('{"id": "a", "output": "x"}', "o.jsonl")
    assert "is not a file written by promptfoo" in refusal(outputs, plain, tool="promptfoo")
    assert "Choose from inspect, promptfoo, label-studio" in refusal(outputs, plain, tool="other")


def test_one_file_gives_a_suite_its_cases_outputs_and_verdicts(root):
    (root / "protocols/judges.toml").write_text('[promptfoo]\nprovider = "recorded"\nmodel = "assertions"')
    w.write_suite(root, scorer="llm_judge", judge="promptfoo")
    assert w.cli(root, "publish", "q", SINGLE, "--from", "promptfoo").code == 0
    options = ["--verdicts", SINGLE, "--from", "promptfoo", "--subject", "echo", "--json"]
    assert w.cli(root, "run", "q", SINGLE, *options).json["counts"] == {
        "pass": 1,
        "fail": 2,
        "error": 3,
        "skipped": 0,
    }


def rows_of(path):
    return {row["vars"].get("id"): row for row in map(json.loads, path.read_text("utf-8").splitlines())}


def test_a_stripped_output_is_no_output_and_cannot_pass_a_gate(root):
    assert column("items", STRIPPED, "input", **TOOL) == outputs(STRIPPED, **TOOL) == {"leak": None}
    assert verdicts(STRIPPED, **TOOL)["promptfoo", "leak"] == ("false", 0)
    w.write_suite(root, scorer="not_contains")
    evalkit.publish("q", [{"id": "leak", "expected": "password"}], workspace=root)
    gate = evalkit.gate("q", STRIPPED, from_tool="promptfoo", subject="echo", notebook=False, workspace=root)
    assert gate.verdict == "fail"


@pytest.mark.parametrize(
    ("judge", "test", "verdict"),
    [
        ("quality", "parts", ("true", 0.7)),
        ("promptfoo", "parts", ("true", 0.7)),
        ("either", "set", ("true", 0.5)),
        ("has-a", "set", ("true", 1)),
        ("tone", "weighted", ("false", 0.75)),
        ("watched", "weightless", (None, 0)),
        ("promptfoo", "weightless", (None, 0)),
        ("stars", "parts", ("4", None)),
        ("stars", "one-star", ("1", None)),
    ],
)
def test_a_verdict_is_promptfoos_own_result(judge, test, verdict):
    assert verdicts(GRADED, **TOOL)[judge, test] == verdict


def test_a_score_can_be_the_label():
    table = read("ratings", GRADED, columns={"label": "score"}, **TOOL)
    assert [score for score in table.numbers("quality") if score] == [0.7, 0.1]


def test_a_hidden_or_transformed_value_is_not_what_is_expected(save):
    expected = column("cases", GRADED, "expected", **TOOL)
    assert expected["hidden"] is expected["transformed"] is None
    assert "took the id for a secret" in refusal(
        outputs, save(json.dumps(rows_of(GRADED)["hidden"]), "r.jsonl"), columns={"id": "expected"}, **TOOL
    )


@pytest.mark.parametrize(("test", "own"), [("parts", True), ("one-star", False)])
def test_a_rating_in_the_viewer_is_never_the_judges_verdict(save, test, own):
    # As the viewer's thumbs and the server's route for ratings change a row.
    row = rows_of(GRADED)[test]
    manual = {
        "pass": not own,
        "score": int(not own),
        "reason": "Manual result (overrides all other grading results)",
    }
    row["gradingResult"] |= manual
    row["gradingResult"]["componentResults"].append(manual | {"assertion": {"type": "human"}})
    path = save(json.dumps(row | {"success": not own, "score": int(not own)}), "rated.jsonl")
    found = verdicts(path, **TOOL)
    assert found["promptfoo", test] == (str(own).lower(), None)
    assert {judge for judge, _ in found} == {"promptfoo", "quality", "stars"}
    assert read("ratings", path, **TOOL).labels("human") == [not own]


def test_repeats_are_trials_but_two_tests_with_one_id_are_not(save):
    table = read("outputs", MATRIX, trials=True, **TOOL)
    cases = read("cases", MATRIX, trials=True, **TOOL).ids("case_id", unique=True)
    assert sorted(zip(table.ids("case_id"), table.words("trial"), strict=True)) == [
        (case, trial) for case in sorted(cases) for trial in "12"
    ]
    shared_id = read("cases", GRADED, trials=True, columns={"id": "answer"}, **TOOL)
    assert "is also at test 1" in refusal(shared_id.ids, "case_id", unique=True)
