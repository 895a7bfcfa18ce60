import json

import pandas as pd
import pytest
import workspaces as w
from labelling import sessions
from labelling.studies import KINDS, study

import evalkit
from evalkit import BadInputError
from evalkit._study.tags import tags_in


def stored(root):
    return {path.name: path.read_bytes() for path in (root / "labels/s").rglob("*.jsonl")}


def row(task_id="t000", annotator="a", label="pass", **more):
    return {"task_id": task_id, "annotator": annotator, "label": label, **more}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row("t001", label="maybe"), '"maybe" is not pass or fail'),
        (row("t001", label=0.9), "is not pass or fail"),
        (row("t001", label="exclude"), "is not pass or fail"),
        (row("t1"), "not in the pack"),
        (row(annotator="z"), "not a registered annotator"),
        (row(annotator=None), "no annotator is named"),
        (row(label="fail"), "another label than in"),
    ],
)
def test_one_bad_row_imports_nothing(tmp_path, bad, cause):
    w.study(tmp_path, labelled=False)
    done = w.cli(tmp_path, "import", "s", w.write_rows(tmp_path / "in.jsonl", [row(), bad]))
    assert done.code == 2
    assert "in.jsonl, line 2" in done.err
    assert cause in done.err
    assert stored(tmp_path).keys() == {"pack.jsonl"}


def test_label_is_stored_with_its_id_time_and_registration(tmp_path):
    w.study(tmp_path, labelled=False)
    evalkit.import_labels(
        "s", [{"id": "t001", "label": "No", "rationale": "é"}], annotator="a", workspace=tmp_path
    )
    line = json.loads(stored(tmp_path)["a.jsonl"])
    assert (line["task_id"], line["label"], line["annotator"], line["rationale"]) == ("t001", 0, "a", "é")
    assert line["registration"] == w.records(tmp_path, "registration")[0].name
    assert line.keys() >= {"id", "at"}


def test_importing_again_changes_nothing(tmp_path):
    w.study(tmp_path)
    before = stored(tmp_path)
    for revise in (False, True):
        again = evalkit.import_labels("s", w.labels(w.truth()), revise=revise, workspace=tmp_path)
        assert (again.added, again.unchanged, stored(tmp_path)) == (0, 80, before)


def test_revision_must_be_meant_and_an_old_sheet_does_not_undo_it(tmp_path):
    w.study(tmp_path)
    with pytest.raises(BadInputError, match="--revise"):
        evalkit.import_labels("s", [row(label="fail")], workspace=tmp_path)
    assert evalkit.import_labels("s", [row(label="fail")], revise=True, workspace=tmp_path).revised == 1
    evalkit.import_labels("s", w.labels(w.truth()), workspace=tmp_path)
    first, *_, last = map(json.loads, stored(tmp_path)["a.jsonl"].splitlines())
    assert (last["label"], last["supersedes"]) == (0, first["id"])
    assert w.calibrate(tmp_path).reasons == ("disagreements_unresolved",)


def test_resolution_needs_a_rationale_and_a_person_where_a_person_labelled(tmp_path):
    w.study(tmp_path, annotators='a = { kind = "human" }\nb = { kind = "model", model = "m" }')
    with pytest.raises(BadInputError, match="needs a reason"):
        evalkit.import_labels("s", [row()], resolutions=True, workspace=tmp_path)
    with pytest.raises(BadInputError, match="Have a person resolve it"):
        evalkit.import_labels("s", [row(annotator="b", rationale="r")], resolutions=True, workspace=tmp_path)


def test_item_can_be_excluded_only_until_statistics_are_shown(tmp_path):
    w.study(tmp_path)
    evalkit.import_labels(
        "s", [row(label="Exclude", rationale="garbled")], resolutions=True, workspace=tmp_path
    )
    result = w.calibrate(tmp_path)
    assert (result.gold.n, result.gold.excluded) == (39, 1)
    assert "1 item was excluded in an audit: t000." in result.limitations
    with pytest.raises(BadInputError, match="could hide a judge's mistake"):
        evalkit.import_labels(
            "s", [row("t001", label="exclude", rationale="r")], resolutions=True, workspace=tmp_path
        )


def test_torn_last_line_blocks_nothing_and_swallows_no_later_label(tmp_path):
    w.study(tmp_path, labelled=False)
    evalkit.import_labels("s", [row()], workspace=tmp_path)
    with (tmp_path / "labels/s/a.jsonl").open("ab") as file:
        file.write(b'{"task_id": "t001", "rationale": "\xc3')
    checked = evalkit.verify(workspace=tmp_path)
    assert checked.ok
    assert "a crash tore" in checked.notes[0]
    evalkit.import_labels("s", w.labels(w.truth()), workspace=tmp_path)
    assert w.calibrate(tmp_path).outcome == "graduated"


def test_label_for_an_edited_item_is_refused_before_it_is_wasted(root):
    evalkit.import_labels("s", [row()], workspace=w.study(root, labelled=False))
    w.edit(root / "labels/s/pack.jsonl", "answer 0", "answer zero")
    with pytest.raises(evalkit.DamagedEvidenceError, match="t000"):
        evalkit.import_labels("s", [row(annotator="b")], workspace=root)
    assert not (root / "labels/s/b.jsonl").exists()


def test_row_that_was_revised_since_is_declared_not_to_stand(root):
    evalkit.import_labels("s", [row(label="fail")], revise=True, workspace=w.study(root))
    done = w.cli(root, "import", "s", w.write_rows(root / "again.jsonl", [row(), row(annotator="b")]))
    assert "2 answers that the study has already. Of those, 1 are out of date" in done.out


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("Is it right?", "Is it kind?", "question"),
        ("Pass if right.", "Pass if short.", "rubric"),
        ("[annotators]", "scale = [0, 1]\n[annotators]", "scale"),
    ],
)
def test_labels_given_under_another_wording_are_refused(tmp_path, old, new, changed):
    w.write_protocol(w.study(tmp_path), "other")
    w.edit(tmp_path / "protocols/other.toml", old, new)
    evalkit.register("other", workspace=tmp_path)
    evalkit.pack("other", w.items(), workspace=tmp_path)
    done = w.cli(tmp_path, "import", "other", "labels/s/a.jsonl")
    assert done.code == 2
    assert 'a.jsonl, line 1: this row was answered for the study "s"' in done.err
    assert f"under another {changed} than" in done.err
    assert not (tmp_path / "labels/other/a.jsonl").exists()


def test_labels_of_the_same_wording_or_of_an_unknown_registration_are_accepted(tmp_path):
    here, elsewhere = (
        w.study(tmp_path / "here"),
        w.study(tmp_path / "elsewhere", keys="scale = [0, 1]", gold={"t000": 1}),
    )
    w.study(here, "other", labelled=False, keys='gold = "majority"')
    assert evalkit.import_labels("other", here / "labels/s/a.jsonl", workspace=here).added == 40
    assert evalkit.import_labels("other", elsewhere / "labels/s/b.jsonl", workspace=here).added == 1


def test_wording_is_compared_for_the_criterion_of_each_line(tmp_path):
    tables = '[criteria.tone]\nrubric = "Polite."\n[criteria.facts]\nrubric = "{}"'
    for name, rubric in (("s", "True."), ("other", "Sourced.")):
        w.study(tmp_path, name, labelled=False, tables=tables.format(rubric))
    evalkit.import_labels(
        "s", [row(criterion="tone"), row(annotator="b", criterion="facts")], workspace=tmp_path
    )
    assert evalkit.import_labels("other", tmp_path / "labels/s/a.jsonl", workspace=tmp_path).added == 1
    with pytest.raises(BadInputError, match='another rubric than "other" has now on facts'):
        evalkit.import_labels("other", tmp_path / "labels/s/b.jsonl", workspace=tmp_path)


def test_the_studys_own_lines_change_nothing_after_its_rubric_is_amended(tmp_path):
    w.calibrate(w.study(tmp_path))
    w.edit(tmp_path / "protocols/s.toml", "Pass if right.", "Pass if short.")
    evalkit.register("s", amend="Clearer.", workspace=tmp_path)
    before = stored(tmp_path)
    again = evalkit.import_labels("s", tmp_path / "labels/s/a.jsonl", workspace=tmp_path)
    assert (again.added, again.unchanged, stored(tmp_path)) == (0, 40, before)


def test_rows_with_no_label_are_skipped_and_counted_and_their_notes_are_named(tmp_path):
    rows = [row(), row("t001", None, ""), row("t002", label=" ", rationale="Cannot tell.")]
    done = evalkit.import_labels("s", rows, workspace=w.study(tmp_path, labelled=False))
    assert (done.added, done.blank, done.rationales_left_out) == (1, 2, ("t002",))
    assert sessions.answers(tmp_path) == [("t000", 1, "")]


def test_a_rationale_in_a_wide_table_is_stored_only_where_its_author_is_known(tmp_path):
    (path := tmp_path / "wide.csv").write_text(
        "task_id,a,b,rationale,B rationale\nt000,pass,fail,Whose?,\nt001,,fail,Only b's.,\n"
        "t002,pass,fail,,Says b.\nt003,pass,,,No label.\n"
    )
    done = evalkit.import_labels("s", path, workspace=w.study(tmp_path, labelled=False))
    assert (done.added, done.blank, done.rationales_left_out) == (6, 0, ("t000", "t003"))
    assert sessions.answers(tmp_path) == [("t000", 1, ""), ("t002", 1, ""), ("t003", 1, "")]
    assert sessions.answers(tmp_path, "b") == [
        ("t000", 0, ""),
        ("t001", 0, "Only b's."),
        ("t002", 0, "Says b."),
    ]


def test_a_sheet_may_have_a_column_for_each_criterion(tmp_path):
    root, path = study(tmp_path, KINDS["graded"]), tmp_path / "c.csv"
    path.write_text(
        "id,Coherence,depth,depth_rationale,rationale\nt000,4,2,Thin.,Short.\nt001,,5,,\nt002,,,,\n"
    )
    assert evalkit.import_labels("s", path, annotator="c", workspace=root).blank == 1
    assert sessions.stored(root) == {
        ("t000", "coherence"): (4, "Short."),
        ("t000", "depth"): (2, "Thin.\nShort."),
        ("t001", "depth"): (5, ""),
    }
    path.write_text("id,annotator,coherence,dept\nt003,a,4,2\n")
    with pytest.raises(BadInputError, match='"dept" holds labels, but the protocol has no criterion'):
        evalkit.import_labels("s", path, workspace=root)


@pytest.mark.parametrize(
    ("rationale", "tags"),
    [
        ("#Rude, and (#made-up_facts). #RUDE again-#x2-", ("rude", "made-up_facts", "x2")),
        ("#हिन्दी #ไม่สุภาพ #می\u200cخواهم 遅い＃遅延。", ("हिन्दी", "ไม่สุภาพ", "می\u200cخواهم", "遅延")),
        ("#cafe\u0301 #CAFÉ #Straße #STRASSE #ΟΔΟΣ #οδος", ("café", "strasse", "οδοσ")),
        ("https://x.test/a#top www.x.test#b x.test/faq#c a.html#d [see](#e) #link", ("link",)),
        ("# Heading\n## Another\n##Third\n#tag", ("tag",)),
        ("Order #19845 in C#, it&#x27;s # \ud83d", ()),
    ],
)
def test_a_tag_is_a_word_after_a_hash(rationale, tags):
    assert tags_in(rationale) == tags


def test_import_says_what_it_skipped(root):
    w.study(root, labelled=False)
    rows = [
        {"task_id": "t000", "a": "pass", "b": "fail", "rationale": "Whose?"},
        {"task_id": "t001", "a": ""},
    ]
    said = " ".join(w.cli(root, "import", "s", w.write_rows(root / "wide.jsonl", rows)).out.split())
    assert "Skipped 1 row with no label" in said
    assert "The rationale was not stored for t000" in said


def test_sides_of_a_preference_sheet_may_be_numbers_as_pandas_saves_them(root):
    pairs = [{"task_id": f"t{i}", "output_a": "first", "output_b": f"second {i}"} for i in range(3)]
    w.study(root, rows=pairs, labelled=False, keys='scale = "preference"')
    w.cli(root, "template", "s", "sheet.csv", "--annotator", "a")
    sheet = pd.read_csv(root / "sheet.csv")
    sheet.assign(label=[1.0, 2.0, 3.0]).to_csv(root / "sheet.csv", index=False)
    evalkit.import_labels("s", root / "sheet.csv", workspace=root)
    stored = evalkit.study("s", workspace=root).labels.set_index("task_id").label[sheet.task_id]
    chosen = ["a" if text == "first" else "b" for text in (sheet.left[0], sheet.right[1])]
    assert stored.tolist() == [*chosen, "tie"]
