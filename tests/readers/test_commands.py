"""Awkward files, all the way through the commands that read them."""

import csv
import json

import pytest
import workspaces as w

import evalkit


def test_an_id_and_the_same_with_an_apostrophe_are_two(root):
    w.study(
        root, rows=[{"task_id": "-1", "output": "pass"}, {"task_id": "'-1", "output": "fail"}], labelled=False
    )
    sheet = root / "sheet.csv"
    assert w.cli(root, "template", "s", sheet, "--annotator", "a").code == 0
    with sheet.open(encoding="utf-8-sig", newline="") as lines:
        filled = [f"{row['task_id']},a,{row['output']}\n" for row in csv.DictReader(lines)]
    sheet.write_text("task_id,annotator,label\n" + "".join(filled))
    evalkit.import_labels("s", sheet, workspace=root)
    stored = map(json.loads, (root / "labels/s/a.jsonl").read_bytes().splitlines())
    assert {label["task_id"]: label["label"] for label in stored} == {"-1": 1, "'-1": 0}


def test_pack_says_when_items_have_nothing_to_show(root, save):
    w.study(root, labelled=False)
    done = w.cli(root, "pack", "s", save("task_id,family\nbare,f\n"))
    assert "1 item has nothing to show" in " ".join((done.out + done.err).split())


@pytest.mark.parametrize(("line_end", "registered"), [("\r", "Pass.\nFail."), ("\r\r\n", "Pass.\n\nFail.")])
def test_a_protocol_that_the_first_release_registered_stays_valid(root, line_end, registered):
    path = root / "protocols/s.toml"
    w.study(root, name="other", labelled=False)
    w.write_protocol(root)
    w.edit(path, '"Pass if right."', f'"""{registered}"""')
    evalkit.register("s", workspace=root)
    evalkit.pack("s", w.items(), workspace=root)
    evalkit.import_labels("s", w.labels(w.truth()), workspace=root)
    path.write_bytes(path.read_text().replace(registered, "Pass.\n\nFail.").replace("\n", line_end).encode())
    assert w.calibrate(root).outcome == "graduated"
    path.write_bytes(path.read_bytes().replace(b"Fail.", b"Never fail."))
    assert w.calibrate(root).outcome == "void"
