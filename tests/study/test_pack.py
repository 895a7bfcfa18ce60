import json

import pytest
import workspaces as w

import evalkit
from evalkit import BadInputError


def packed(root):
    return [json.loads(line) for line in (root / "labels/s/pack.jsonl").read_bytes().splitlines()]


def test_verdict_column_is_dropped_and_named(tmp_path):
    w.study(tmp_path, labelled=False)
    said = [{"role": "assistant", "content": "hi", "score": "LEAK"}]
    offered = w.write_rows(
        tmp_path / "x.jsonl", [{"id": "x", "transcript": said, "verdict": "LEAK", "label": "LEAK"}]
    )
    done = w.cli(tmp_path, "pack", "s", offered)
    assert done.code == 0
    assert "verdict, label" in done.out
    assert packed(tmp_path)[-1] == {"task_id": "x", "transcript": [{"role": "assistant", "content": "hi"}]}
    assert w.files_holding("LEAK", tmp_path / "labels", tmp_path / "reports") == []


def test_items_can_be_added_but_never_changed(tmp_path):
    w.study(tmp_path)
    before = w.records(tmp_path)
    assert evalkit.pack("s", w.items(), workspace=tmp_path).added == 0
    assert w.records(tmp_path) == before
    with pytest.raises(BadInputError, match="items never change"):
        evalkit.pack("s", [{"task_id": "new"}, *w.items(1, family="other")], workspace=tmp_path)
    assert len(packed(tmp_path)) == 40
    evalkit.pack("s", w.items(42), workspace=tmp_path)
    evalkit.import_labels("s", w.labels(w.truth(42)), workspace=tmp_path)
    limitations = w.calibrate(tmp_path, w.verdicts(w.truth(42))).limitations
    assert "2 items were added after labelling began: t040, t041." in limitations


def test_pack_may_be_made_again_before_the_first_label_but_not_edited(tmp_path):
    w.study(tmp_path, labelled=False)
    w.edit(tmp_path / "labels/s/pack.jsonl", "answer 3", "answer three")
    with pytest.raises(BadInputError, match="t003"):
        evalkit.import_labels("s", w.labels(w.truth()), workspace=tmp_path)
    (tmp_path / "labels/s/pack.jsonl").unlink()
    evalkit.pack("s", w.items(family="f"), workspace=tmp_path)
    evalkit.import_labels("s", w.labels(w.truth()), workspace=tmp_path)
    assert w.calibrate(tmp_path).outcome == "graduated"


def test_ids_are_text_as_typed(tmp_path):
    (tmp_path / "items.csv").write_text("id,output\n007,\n7,007\nNA,a\nNone,b\n1e3,c\n")
    w.study(tmp_path, rows=tmp_path / "items.csv", labelled=False)
    assert [item["task_id"] for item in packed(tmp_path)] == ["007", "7", "NA", "None", "1e3"]
    assert [item["output"] for item in packed(tmp_path)[:2]] == ["", "007"]


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("key {}.", "sk-" + "proj-" + "a1B2" * 8),
        ("key {}.", "sk-" + "a" * 40),
        ("{}", "ghp_" + "x9" * 18),
        ("id={}", "AKIA" + "Q7" * 8),
        ("Authorization: Bearer {}", "abc" * 8),
        ("postgres://app:{}@db/x", "hunter"),
        ('{{"api_key": "{}"}}', "4f" * 10),
        ("DB_PASSWORD={}", "tr0ub4dor"),
        ("{}", "eyJ" + "a" * 20 + "." + "b" * 20 + "." + "c" * 20),
        ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow" * 9),
    ],
)
def test_secret_is_masked_wherever_it_stands(tmp_path, form, secret):
    text = form.format(secret)
    call = {"role": "assistant", "content": text, "tool_calls": [{"name": "f", "arguments": text}]}
    row = {
        "task_id": "t",
        "input": text,
        "output": text,
        "reference": text,
        "transcript": [call],
        "workspace": {"f": text},
    }
    w.study(tmp_path, rows=[row], labelled=False)
    assert w.files_holding(secret, tmp_path) == []
    assert json.dumps(packed(tmp_path)).count("[secret masked]") == 6


def test_ordinary_text_is_not_masked(tmp_path):
    text = "A task-oriented, risk-assessment-driven plan. Reset your password: click here. max_token = limit"
    w.study(tmp_path, rows=w.items(1, output=text), labelled=False)
    assert packed(tmp_path)[0]["output"] == text


def test_over_long_text_is_cut_visibly_and_keeps_both_ends(tmp_path):
    w.study(tmp_path, rows=w.items(1, output="start" + "x" * 199_992 + "end"), labelled=False)
    output = packed(tmp_path)[0]["output"]
    assert (output[:5], output[-3:]) == ("start", "end")
    assert "[100,100 characters cut by evalkit]" in output
    assert len(output) <= 100_000


def test_family_must_be_spelled_as_the_pack_has_it(root):
    w.study(root, rows=w.items(2, family="Billing"), labelled=False)
    with pytest.raises(BadInputError, match='differs from "Billing"'):
        evalkit.pack("s", w.items(3, family="billing")[2:], workspace=root)
