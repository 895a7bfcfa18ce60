import sys

import pytest
import workspaces as w
from readers.reading import outputs, read, refusal

pytest.importorskip("inspect_ai")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A log written by Inspect itself, with its mock model: two epochs of three samples."""
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, match, scorer
    from inspect_ai.solver import generate, system_message

    def reply(messages, *_):
        if messages[-1].text == "crash":
            raise ValueError("the model broke")
        output = ModelOutput.from_content("mockllm", "Well, " * 30 + "Paris")
        # Without a usage, the mock model would fetch a tokenizer.
        output.usage = ModelUsage()
        return output

    @scorer(metrics=[])
    def rubric():
        async def score(state, target):
            if state.sample_id == 7:
                return Score.unscored()
            return Score(value={"tone": "P", "overlap": 0.9}, explanation="GRADER'S NOTE")

        return score

    samples = [
        Sample("Capital of France?", target="Paris", id="a07", metadata={"family": "geo", "topic": "fr"}),
        Sample("Capital of Peru?", target="Lima", id=7),
        Sample("crash", target="x", id="broken"),
    ]
    task = Task(
        samples, solver=[system_message("Be brief"), generate()], scorer=[match(), rubric()], epochs=2
    )
    folder = tmp_path_factory.mktemp("inspect")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(folder))
        model = get_model("mockllm/model", custom_outputs=reply)
        logs = eval(
            task, model=model, log_dir=str(folder), display="none", fail_on_error=False, ctl_server=False
        )
    return logs[0].location


ANSWER = "Well, " * 30 + "Paris"
IDS = {"a07", "7", "broken", "a07#2", "7#2", "broken#2"}


def test_outputs_are_whole_and_a_failed_sample_has_none(log):
    assert outputs(log, tool="inspect") == {key: None if "broken" in key else ANSWER for key in IDS}


def test_epochs_are_a_cluster_and_pair_with_the_outputs(log):
    cases = read("cases", log, tool="inspect")
    found = dict(
        zip(
            cases.ids("case_id"),
            zip(cases.words("cluster"), cases.texts("expected"), strict=True),
            strict=True,
        )
    )
    assert set(found) == IDS
    assert found["7"] == found["7#2"] == ("7", "Lima")


def test_items_hold_the_conversation_and_no_score(log):
    items = read("items", log, tool="inspect")
    row = items.ids("task_id").index("a07")
    assert (items.words("family")[row], items.dropped) == ("geo", ("topic",))
    assert [m.content for m in items.transcripts("transcript")[row]] == [
        "Be brief",
        "Capital of France?",
        ANSWER,
    ]
    assert "GRADER" not in str([items.texts(name) for name in items.names])


def test_grades_are_labels_and_an_unscored_sample_is_ungradable(log):
    table = read("verdicts", log, tool="inspect")
    keys = zip(table.ids("task_id"), table.words("judge"), strict=True)
    found = dict(zip(keys, zip(table.labels("label"), table.numbers("score"), strict=True), strict=True))
    assert (found["a07", "match"], found["7#2", "match"]) == ((True, 1), (False, 0))
    assert (found["a07", "rubric/tone"], found["a07", "rubric/overlap"]) == ((False, 0.5), (None, 0.9))
    assert found["7", "rubric/tone"] == found["7", "rubric"] == found["broken", "match"] == (None, None)


def test_a_published_json_log_gives_verdicts_and_ratings(shared):
    path = shared / "formats" / "inspect-model-graded.json"
    verdicts = read("verdicts", path, tool="inspect")
    assert verdicts.texts("output") == [*outputs(path, tool="inspect").values()]
    ratings = read("ratings", path, tool="inspect")
    assert (ratings.names, ratings.ids("task_id")) == (("task_id", "model_graded_fact"), ["1", "2", "3"])
    assert ratings.labels("model_graded_fact")[0] is True


def test_an_unfinished_eval_gives_no_cases(log, tmp_path):
    from inspect_ai.log import read_eval_log, write_eval_log

    write_eval_log(read_eval_log(log).model_copy(update={"status": "cancelled"}), tmp_path / "cut.json")
    assert "did not finish" in refusal(read, "cases", tmp_path / "cut.json", tool="inspect")


def test_a_wrong_file_or_role_is_refused(log, save):
    assert "--from inspect" in refusal(outputs, log)
    assert "labels cannot be read from" in refusal(read, "labels", log, tool="inspect")
    assert "is not an Inspect log" in refusal(outputs, save('{"a": 1}', "log.json"), tool="inspect")


def test_without_the_extra_the_message_says_how_to_get_it(log, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    assert "pip install inspect-ai" in refusal(outputs, log, tool="inspect")


def test_one_log_serves_a_study_a_suite_and_agree(log, root):
    w.write_suite(root, scorer="contains")
    assert w.cli(root, "publish", "q", log, "--from", "inspect").code == 0
    run = w.cli(root, "run", "q", log, "--from", "inspect", "--subject", "mock", "--json").json
    assert run["counts"] == {"pass": 2, "fail": 2, "error": 2, "skipped": 0}

    w.study(root, rows=[{"task_id": "other"}], labelled=False)
    assert w.cli(root, "pack", "s", log, "--from", "inspect").code == 0
    assert w.files_holding("Capital of Peru?", root / "labels")
    assert not w.files_holding("GRADER'S NOTE", root)
    agreement = w.cli(root, "agree", log, "--from", "inspect", "--raters", "match,rubric/tone", "--json").json
    assert (agreement["agreement"]["n"], agreement["agreement"]["value"]) == (2, 0)


def test_epochs_are_trials_of_one_case_when_the_suite_has_trials(log):
    assert sorted(read("cases", log, tool="inspect", trials=True).ids("case_id")) == ["7", "a07", "broken"]
    for role, key in [("outputs", "case_id"), ("verdicts", "task_id")]:
        table = read(role, log, tool="inspect", trials=True)
        found = set(zip(table.ids(key), table.words("trial"), strict=True))
        assert found == {(name, trial) for name in ["7", "a07", "broken"] for trial in "12"}


def test_outputs_have_the_transcript_that_items_have(log):
    tables = [read(role, log, tool="inspect").transcripts("transcript") for role in ["items", "outputs"]]
    assert tables[0] == tables[1]
    assert any(tables[1])


def test_one_log_gives_a_suite_with_trials_its_cases_outputs_and_verdicts(log, root):
    (root / "protocols/judges.toml").write_text('[match]\nprovider = "recorded"\nmodel = "match"')
    w.write_suite(root, scorer="llm_judge", judge="match", trials=2)
    assert w.cli(root, "publish", "q", log, "--from", "inspect").code == 0
    run = w.cli(root, "run", "q", log, "--verdicts", log, "--from", "inspect", "--subject", "mock", "--json")
    assert run.json["counts"] == {"pass": 1, "fail": 1, "error": 1, "skipped": 0}
