"""What a log's fields mean, on one that Inspect writes with its mock model and a reviewer then edits."""

import pytest
import workspaces as w
from readers.reading import column, outputs, read, refusal, verdicts

import evalkit

pytest.importorskip("inspect_ai")

TOOL = {"tool": "inspect"}
IDS = ["call", "choices", "search", "targets", "template", "void"]
VALUES = {
    "lenient": "CCCCCC",
    "stars": [1, 1, 5, 4, 2, 3],
    "stars_too": [1, 1, 2, 1, 5, 5],
    "ones": [1, 1.0, 1, 1, "1", 1],
    "binary": [1, 1, 0, 0, 1, 1],
    "letters": "ABCCDE",
    "words": ["C", "I", "unsure", "C", "C", "C"],
    "share": [1.0, 0.25, 0.0, 0.5, 0.5, 0.5],
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ContentText, ContentToolUse, ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, scorer
    from inspect_ai.solver import solver

    def reply(messages, *_):
        search = ContentToolUse(tool_type="web_search", id="s", name="web", arguments="rain?", result="Rain")
        output = {
            "call": ModelOutput.for_tool_call("mockllm", "refund", {"order": 7}),
            "search": ModelOutput.from_content("mockllm", [search, ContentText(text="Wet")]),
        }.get(messages[-1].text) or ModelOutput.from_content("mockllm", "NYC")
        # Without a usage, the mock model would fetch a tokenizer.
        output.usage = ModelUsage()
        return output

    @solver
    def ask():
        async def solve(state, generate):
            if state.sample_id == "template":
                state.user_prompt.text += ", in one word"
            return await generate(state, tool_calls="none")

        return solve

    def fixed(name):
        @scorer(metrics=[], name=name)
        def make():
            async def score(state, target):
                return Score(value=VALUES[name][IDS.index(state.sample_id)], explanation="Because")

            return score

        return make()

    own = {
        "choices": {"choices": ["Lima", "Paris"], "target": ["A", "B"]},
        "targets": {"target": ["New York", "NYC"]},
    }
    samples = [Sample(name, id=name, **own.get(name, {"target": "x"})) for name in IDS]
    folder = tmp_path_factory.mktemp("inspect")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(folder))
        task = Task(samples, solver=ask(), scorer=[*map(fixed, VALUES)])
        model = get_model("mockllm/model", custom_outputs=reply)
        return eval(task, model=model, log_dir=str(folder), display="none", ctl_server=False)[0].location


@pytest.fixture(scope="module")
def reviewed(log, tmp_path_factory):
    from inspect_ai.log import ProvenanceData, edit_score, invalidate_samples, read_eval_log, write_eval_log
    from inspect_ai.scorer import ScoreEdit

    edited, by = read_eval_log(log), ProvenanceData(author="reviewer")
    for name, scorer, provenance in [
        ("search", "lenient", by),
        ("targets", "lenient", None),
        ("call", "person", None),
        ("call", "person", by),
    ]:
        edit_score(edited, name, scorer, ScoreEdit(value="I", provenance=provenance), recompute_metrics=False)
    path = tmp_path_factory.mktemp("reviewed") / "reviewed.eval"
    write_eval_log(invalidate_samples(edited, [edited.samples[-1].uuid], by), path)
    return path


GOLD = {"call": True, "choices": True, "search": False, "targets": False, "template": True, "void": True}


def study(root, judge, gold, **protocol):
    judges = f'[{judge}]\nprovider = "recorded"\nmodel = "scorer"'
    rows = [{"task_id": name, "input": name} for name in IDS]
    w.study(root, rows=rows, labelled=False, judges_toml=judges, judges=f'["{judge}"]', **protocol)
    evalkit.import_labels("s", w.labels(gold), workspace=root)
    return root


def test_a_reviewers_corrections_are_not_the_judges_verdicts(reviewed):
    found = verdicts(reviewed, **TOOL)
    assert [found["lenient", name] for name in IDS[:5]] == [("true", 1)] * 5


def test_a_rating_is_refused_as_a_pass(log, root):
    study(root, "stars", GOLD)
    assert 'label "5" is not pass or fail' in refusal(w.calibrate, root, log, from_tool="inspect")


def test_nothing_but_ones_is_no_pass_until_the_user_says_so(log, root):
    study(root, "ones", GOLD)
    assert "--column pass=1" in refusal(w.calibrate, root, log, from_tool="inspect")
    judge = w.calibrate(root, log, from_tool="inspect", columns={"pass": "1"}).judges["ones"]
    assert judge.agreement.value == pytest.approx(4 / 6)


def test_nothing_but_ones_is_the_lowest_rating_on_a_graded_scale(log, root):
    study(root, "ones", dict(zip(IDS, VALUES["stars_too"], strict=True)), keys="scale = [1, 2, 3, 4, 5]")
    assert w.calibrate(root, log, from_tool="inspect").judges["ones"].exact.value == pytest.approx(3 / 6)


def test_ones_beside_zeros_are_passes(log, root):
    study(root, "binary", GOLD)
    assert w.calibrate(root, log, from_tool="inspect").judges["binary"].agreement.value == 1


def test_a_rating_is_a_verdict_on_a_graded_scale(log, root):
    study(root, "stars", dict(zip(IDS, VALUES["stars_too"], strict=True)), keys="scale = [1, 2, 3, 4, 5]")
    assert w.calibrate(root, log, from_tool="inspect").judges["stars"].exact.value == pytest.approx(2 / 6)


def test_corrected_verdicts_replace_the_first_releases_as_post_hoc(log, root, monkeypatch):
    study(root, "lenient", GOLD)
    with monkeypatch.context() as first_release:
        first_release.setattr("evalkit._study.calibration.run.READERS", 1)
        assert w.calibrate(root, w.verdicts(GOLD, "lenient")).judges["lenient"].agreement.value == 1
    assert "no second try" in refusal(w.calibrate, root, w.verdicts(dict.fromkeys(IDS, True), "lenient"))
    judge = w.calibrate(root, log, from_tool="inspect").judges["lenient"]
    assert judge.agreement.value == pytest.approx(4 / 6)
    assert judge.post_hoc


def test_items_that_the_first_release_packed_stand_with_a_message(log, root, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr("evalkit._study.pack.READERS", 1)
        w.study(root, rows=[{"task_id": "choices", "input": "choices", "output": "NYC"}], labelled=False)
    done = w.cli(root, "pack", "s", log, "--from", "inspect")
    assert done.code == 0
    assert "choices" in done.out + done.err
    assert not w.files_holding("A) Lima", root / "labels")


def test_any_of_several_targets_passes(log, root):
    w.write_suite(root, scorer="contains")
    evalkit.publish("q", log, from_tool="inspect", workspace=root)
    run = w.cli(root, "run", "q", log, "--from", "inspect", "--subject", "mock", "--json").json
    assert (run["counts"]["pass"], run["counts"]["fail"]) == (1, 5)


def test_a_score_that_a_person_added_is_a_rating_but_no_verdict(reviewed):
    assert verdicts(reviewed, **TOOL)["person", "call"] == (None, None)
    ratings = read("ratings", reviewed, **TOOL)
    assert (ratings.labels("person")[0], ratings.labels("lenient")[:5]) == (False, [True] * 5)


def test_an_invalidated_sample_has_no_output_and_no_verdict(reviewed):
    assert outputs(reviewed, **TOOL)["void"] is None
    assert verdicts(reviewed, **TOOL)["lenient", "void"] == (None, None)


def test_ratings_from_one_to_five_are_ratings(log):
    agreement = evalkit.agree(log, from_tool="inspect", raters=["stars", "stars_too"]).agreement
    assert (agreement.n, agreement.value) == (6, pytest.approx(2 / 6))
    assert read("ratings", log, **TOOL).numbers("share") == VALUES["share"]


@pytest.mark.parametrize(
    ("judge", "labels"),
    [
        ("stars", [*"115423"]),
        ("letters", [*"ABCCDE"]),
        ("words", ["true", "false", "unsure", "true", "true", "true"]),
        ("share", ["1", None, "0", None, None, None]),
    ],
)
def test_a_value_that_is_not_pass_or_fail_reaches_the_label_as_it_is(log, judge, labels):
    found = verdicts(log, **TOOL)
    assert [found[judge, name][0] for name in IDS] == labels


def test_all_that_the_model_saw_and_did_is_in_an_item(log):
    items = read("items", log, **TOOL)
    told = dict(zip(items.ids("task_id"), items.transcripts("transcript"), strict=True))
    assert [(call.name, call.arguments) for call in told["call"][1].tool_calls] == [
        ("refund", '{"order": 7}')
    ]
    assert [(m.role, m.content, len(m.tool_calls)) for m in told["search"][1:]] == [
        ("assistant", "", 1),
        ("tool", "Rain", 0),
        ("assistant", "Wet", 0),
    ]
    assert told["template"][0].content == "template, in one word"
    assert told["targets"] == ()
    assert column("items", log, "input", **TOOL)["choices"] == "choices\n\nA) Lima\nB) Paris"


def test_several_targets_are_alternatives_unless_they_name_choices(log):
    assert read("cases", log, **TOOL).lists("expected_any") == [(), (), (), ("New York", "NYC"), (), ()]


def test_a_json_log_is_not_read_as_a_plain_table(log, tmp_path):
    from inspect_ai.log import read_eval_log, write_eval_log

    write_eval_log(read_eval_log(log), tmp_path / "log.json")
    assert "--from inspect" in refusal(outputs, tmp_path / "log.json")


def test_a_suites_rules_see_the_tool_calls_in_a_log(log, root):
    w.write_suite(root, scorer="tool_not_called")
    evalkit.publish("q", [{"id": name, "expected": "refund"} for name in IDS], workspace=root)
    run = w.cli(root, "run", "q", log, "--from", "inspect", "--subject", "mock", "--json").json
    assert (run["counts"]["pass"], run["counts"]["fail"]) == (5, 1)
