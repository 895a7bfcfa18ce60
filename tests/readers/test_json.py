import json

import numpy as np
import pandas as pd
import pytest
import workspaces as w
from readers.reading import labels, outputs, read, refusal

import evalkit

ROWS = [{"id": "007", "output": "é"}, {"id": "7", "output": ""}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        "".join("\ufeff" + line for line in LINES.splitlines(keepends=True)),
        "".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"run": 3, "rows": ROWS}),
        pd.DataFrame(ROWS).to_json(),
        json.dumps({"id": ["007", "7"], "output": ["é", ""]}),
    ],
)
def test_every_layout_of_json_gives_the_same_rows(save, content):
    assert outputs(save(content, "outputs.json")) == {"007": "é", "7": ""}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("1.10", "1.10"),
        ("1e3", "1e3"),
        ("9" * 5000, "9" * 5000),
        ("true", "true"),
        ("null", None),
        ("NaN", None),
        ('{"a":[1.0,"\\u00e9",null,NaN]}', '{"a": [1.0, "é", null, NaN]}'),
        ('"a\u2028b"', "a\u2028b"),
        ('"half \\ud83d"', "half \ufffd"),
        ('["\\ud83d"]', '["\ufffd"]'),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_json_value_becomes_text_as_spelled(save, value, text):
    assert outputs(save(f'{{"id": 1.0, "output": {value}}}\n{{"id": 1}}')) == {"1.0": text, "1": None}


@pytest.mark.parametrize("depth", [300, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"]":', "}")])
def test_a_deeply_nested_output_arrives_as_text_and_harms_no_other(save, depth, opening, closing):
    deep = opening * depth + "0" + closing * depth
    lines = [
        f'{{"output": {deep}, "id": "a"}}',
        json.dumps({"id": "b", "output": deep}),
        '{"id":"c","output":[1]}',
    ]
    assert outputs(save("\n".join(lines), "o.jsonl")) == {"a": deep, "b": deep, "c": "[1]"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINES + '\n{"id": "c", "output": "cut', "line 4: this row ends in the middle"),
        ('{"id": "c", "output": "x"\n' + LINES, "line 1: this row is not valid JSON"),
        ("{'id': 'c'}", "line 1: this row is not valid JSON"),
        (json.dumps(ROWS)[:-1], "may be cut off"),
        ('[{"id": "a", "output": "x"}, {"id": "b", "output": [1]', "cut off"),
        (LINES + '{"id": "c", "output": "x", "output": "y"}', "line 3: this row has the same key twice"),
        (LINES + '"text"', "line 3: this row is not an object"),
        ('[["a", "x"]]', "entry 1: this row is not an object"),
        ("[" * 100_000 + "]" * 100_000, "entry 1: this row is not an object"),
        ('{"id": "a", "output": ' + "[" * 100_000, "nested over the limit"),
        ("[]", "has no rows"),
        ('{"evalId": "e", "results": {}}', "--from"),
    ],
    ids=lambda value: value[:20],
)
def test_faulty_json_is_refused_with_the_place_and_cause(save, content, cause):
    assert cause in refusal(outputs, save(content, "outputs.jsonl"))


def test_a_frame_reads_like_a_file():
    frame = pd.DataFrame({"ID": [7, 8, None], "annotator": ["a", "b", None], "label": [1.0, np.nan, None]})
    assert labels(frame) == [("7", "a", True, None), ("8", "b", None, None)]


def test_a_frames_named_index_is_a_column():
    frame = pd.DataFrame({"id": ["a", "b", "c"], "output": [np.array([1, 2]), pd.NA, " x"]}).set_index("id")
    assert outputs(frame) == {"a": "[1, 2]", "b": None, "c": " x"}


def test_a_frames_row_is_named_by_its_index():
    frame = pd.DataFrame({"id": ["a", "b"], "annotator": "x", "label": [np.True_, "maybe"]}, index=[10, 20])
    assert refusal(labels, frame).startswith('the labels table, index 20: label "maybe"')


def test_rows_in_python_are_read_and_other_objects_refused():
    assert outputs([{"id": 7, "output": {"a": 1.5}}, {}, {"id": "b"}]) == {"7": '{"a": 1.5}', "b": None}
    assert "row 1: output is a Python bytes object" in refusal(outputs, [{"id": "a", "output": b"x"}])
    assert "Give a path, a DataFrame or a list" in refusal(read, "outputs", {"a": "x"})


def test_whole_numbers_with_a_gap_in_a_frame_stay_whole(root):
    frame = pd.DataFrame({"id": [*"abc"], "output": [4, 7, None]})
    w.write_suite(root, scorer="exact")
    evalkit.publish("q", pd.DataFrame({"id": [*"abc"], "expected": [4, 7, 9]}), workspace=root)
    run = evalkit.run("q", frame, subject="sums", workspace=root)
    assert json.loads(run.model_dump_json())["counts"] == {"pass": 2, "fail": 0, "error": 1, "skipped": 0}
    assert read("outputs", frame).corrected


@pytest.mark.parametrize("floats", [[4.0, 7.0, 9.0], [4.0, 7.5, None]])
def test_other_floats_in_a_frame_stay_floats(floats):
    table = read("outputs", pd.DataFrame({"id": [*"abc"], "output": floats}))
    assert (table.texts("output")[0], table.corrected) == ("4.0", False)
