"""The files in promptfoo/ were written by promptfoo itself; remake.sh there writes them again."""

from pathlib import Path

import workspaces as w
from readers.reading import outputs, read, refusal

from evalkit._readers import Role, read_table

SINGLE = Path(__file__).parent / "promptfoo" / "single.json"
MATRIX = SINGLE.with_name("matrix.jsonl")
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
