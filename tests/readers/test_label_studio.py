import json

import pytest
import workspaces as w
from readers.reading import labels, read, refusal

from evalkit._readers import Role, read_table

TOOL = {"tool": "label-studio"}


def choice(*words, control="Label"):
    return {"from_name": control, "type": "choices", "value": {"choices": words}}


def annotation(user, *result, cancelled=False):
    return {"completed_by": user, "result": result, "was_cancelled": cancelled}


@pytest.fixture
def export(save):
    def write(*annotations, data=None):
        unsubmitted = [annotation(9, choice("Pass"))]
        data = data or {"id": "007", "label": "pass", "output": "x"}
        task = {
            "id": 51,
            "data": data,
            "annotations": annotations,
            "drafts": unsubmitted,
            "predictions": unsubmitted,
        }
        return save(json.dumps([task]), "export.json")

    return write


def test_only_submitted_annotations_are_labels(export):
    note = {"from_name": "why", "type": "textarea", "value": {"text": ["No file"]}}
    path = export(
        annotation(3, choice("Fail"), note),
        annotation({"id": 4, "email": "a@example.org"}, choice("Pass")),
        annotation(5, choice("Pass"), cancelled=True),
        annotation(6),
    )
    assert labels(path, **TOOL) == [
        ("007", "3", False, "No file"),
        ("007", "a@example.org", True, None),
        ("007", "6", None, None),
    ]
    assert read("ratings", path, **TOOL).names == ("task_id", "3", "a@example.org", "6")


def test_items_come_from_the_data_alone(export):
    items = read("items", export(annotation(3, choice("Fail"))), **TOOL)
    assert (items.names, items.ids("task_id"), items.dropped) == (("task_id", "output"), ["007"], ("label",))


def test_columns_choose_the_control_the_id_and_the_annotators_name(export):
    user = {"id": 3, "email": "a@example.org", "first_name": "ann"}
    path = export(
        annotation(user, choice("no", control="done"), choice("yes", control="safe")), data={"key": 7}
    )
    assert 'any of "done", "safe"' in refusal(labels, path, **TOOL)
    assert "task 51: the task's data has no id" in refusal(labels, path, columns={"label": "done"}, **TOOL)
    mapping = {"label": "done", "task_id": "key", "annotator": "first_name"}
    assert labels(path, columns=mapping, **TOOL) == [("7", "ann", False, None)]


def test_two_answers_by_one_person_are_never_taken_for_one(export):
    assert "is not pass or fail" in refusal(labels, export(annotation(3, choice("Pass", "Fail"))), **TOOL)
    twice = export(annotation(3, choice("Pass")), annotation(3, choice("Fail")))
    assert '"3" gave two ratings' in refusal(read, "ratings", twice, **TOOL)


def test_a_wrong_export_or_role_is_refused(export, save):
    assert "not JSON-MIN" in refusal(labels, save('[{"id": 1, "annotator": 1}]', "min.json"), **TOOL)
    assert "verdicts cannot be read from" in refusal(read, "verdicts", export(), **TOOL)


def test_a_published_export_is_read(shared):
    path = shared / "formats" / "label-studio.json"
    [task] = json.loads(path.read_bytes())
    table = read("labels", path, columns={"task_id": "_row_id"}, **TOOL)
    assert table.ids("task_id") == [task["data"]["_row_id"]]
    assert table.words("annotator") == [task["annotations"][0]["completed_by"]["email"]]
    assert "task 4: label" in refusal(table.labels, "label")


def test_one_export_gives_a_study_its_items_and_labels(export, root):
    w.study(root, labelled=False, annotators='3 = { kind = "human" }\n4 = { kind = "human" }')
    path = export(annotation(3, choice("Fail")), annotation(4, choice("Pass")), annotation(5, cancelled=True))
    for command in ("pack", "import"):
        assert w.cli(root, command, "s", path, "--from", "label-studio").code == 0
    stored = [json.loads((root / f"labels/s/{name}.jsonl").read_bytes()) for name in "34"]
    assert [(label["task_id"], label["label"]) for label in stored] == [("007", 0), ("007", 1)]


def test_the_order_of_clicks_is_no_disagreement(export):
    path = export(annotation(3, choice("rude", "wrong")), annotation(4, choice("wrong", "rude")))
    table = read("ratings", path, **TOOL)
    assert table.words("3") == table.words("4") == ["rude\nwrong"]


def test_labels_never_land_by_label_studios_own_numbers(save, export):
    # As its converter writes a task whose data is {"id": "2", "key": "a"}.
    row = {"id": 1, "key": "a", "label": "pass", "annotator": 3, "annotation_id": 9, "lead_time": 2.5}
    small = save(json.dumps([row]), "min.json")
    assert "leave out" not in refusal(labels, small, **TOOL)
    for path in [small, save(",".join(row) + "\n" + ",".join(map(str, row.values())))]:
        assert "Label Studio's own task number" in refusal(labels, path)
        assert labels(path, columns={"task_id": "key"}) == [("a", "3", True, None)]
    assert labels(save(json.dumps([row | {"task_id": "b"}]), "min.json"))[0][0] == "b"
    assert "--from label-studio" in refusal(read, "items", export())


@pytest.mark.parametrize(
    ("kind", "value", "label"),
    [
        ("rating", {"rating": 4}, "4"),
        ("pairwise", {"selected": "left"}, "left"),
        ("taxonomy", {"taxonomy": [["b"], ["a", "c"]]}, '["a", "c"]\n["b"]'),
        ("choices", {"start": 0, "choices": ["pass"]}, '{"start": 0, "choices": ["pass"]}'),
    ],
)
def test_any_controls_answer_is_shown_as_it_is(export, kind, value, label):
    path = export(annotation(3, {"from_name": "c", "type": kind, "value": value}, {"type": "relation"}))
    assert read("labels", path, **TOOL).words("label") == [label]


@pytest.mark.parametrize("action", ["rejected", "fixed_and_accepted", "prediction", "propagated_annotation"])
def test_what_is_not_its_authors_answer_is_refused(export, action):
    path = export(annotation(3, choice("Pass")) | {"last_action": action})
    assert "task 51: an annotation was" in refusal(labels, path, **TOOL)


def test_each_control_is_a_criterion_or_can_be_chosen_for_agreement(export, root):
    path = export(annotation(3, choice("no", control="done"), choice("yes", control="safe")))
    criteria = "".join(f'[criteria.{name}]\nquestion = "q"\nrubric = "r"\n' for name in ["done", "safe"])
    w.study(
        root,
        rows=[{"task_id": "007"}],
        labelled=False,
        annotators='3 = { kind = "human" }\n4 = { kind = "human" }',
        tables=criteria,
    )
    assert "--column criterion=control" in w.cli(root, "import", "s", path, "--from", "label-studio").err
    assert (
        w.cli(root, "import", "s", path, "--from", "label-studio", "--column", "criterion=control").code == 0
    )
    stored = [*map(json.loads, (root / "labels/s/3.jsonl").read_bytes().splitlines())]
    assert [(label["criterion"], label["label"]) for label in stored] == [("done", 0), ("safe", 1)]
    wanted = {"required": ["task_id"], "optional": ["label"], "keep_all": True}
    assert read_table(path, role=Role.RATINGS, columns={"label": "safe"}, **wanted, **TOOL).words("3") == [
        "yes"
    ]
    assert "could be any of" in refusal(read, "ratings", path, columns={"label": "sfae"}, **TOOL)


def test_one_star_is_no_pass(export):
    def stars(n):
        return {"from_name": "stars", "type": "rating", "value": {"rating": n}}

    path = export(annotation(3, stars(1)), annotation(4, stars(1)))
    assert "lowest rating" in refusal(labels, path, **TOOL)
    assert [row[2] for row in labels(path, columns={"pass": "1"}, **TOOL)] == [True, True]


def test_an_annotation_whose_result_is_null_is_no_label(export):
    path = export(annotation(3, choice("Fail")), annotation(4) | {"result": None})
    assert [row[1:3] for row in labels(path, **TOOL)] == [("3", False), ("4", None)]
