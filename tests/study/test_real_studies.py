"""Two published studies, through the commands and the notebook. expected.json is from other libraries."""

import json
import shutil

import pandas as pd
import pytest
import workspaces as w
from workspaces import cli

import evalkit
from evalkit._rendering.blocks import describe


def run_study(root, data, study, labels):
    assert cli(root, "init").code == 0
    for file in data.glob("*.toml"):
        shutil.copyfile(file, root / "protocols" / file.name)
    steps = [("register", study), ("pack", study, data / "items.csv"), ("import", study, data / labels)]
    steps += [("import", study, file, "--resolutions") for file in data.glob("resolutions.csv")]
    for step in steps:
        assert cli(root, *step).code == 0
    done = cli(root, "calibrate", study, "--verdicts", data / "verdicts.csv", "--json")
    assert cli(root, "verify").code == 0
    return done.code, done.json, (root / done.json["report"]).read_text(encoding="utf-8")


def assert_matches(result, data):
    expected = json.loads((data / "expected.json").read_text())

    def close(value):
        return pytest.approx(value, abs=1e-6)

    assert (result["gold"]["n"], result["gold"]["passes"]) == (expected["n"], expected["gold_passes"])
    assert result["annotators"][0]["kappa"]["value"] == close(expected["annotator_kappa"])
    assert result["judges"].keys() == expected["judges"].keys()
    for name, want in expected["judges"].items():
        judge = result["judges"][name]
        assert judge["outcome"] == want["outcome"]
        assert judge["confusion"] == {cell: want[cell] for cell in ("tp", "fn", "fp", "tn")}
        for statistic in want.keys() & {"agreement", "kappa", "alpha", "verbosity_bias"}:
            assert judge[statistic]["value"] == close(want[statistic])
        assert judge["sensitivity"]["value"] == close(want["tp"] / (want["tp"] + want["fn"]))
        assert judge["specificity"]["value"] == close(want["tn"] / (want["tn"] + want["fp"]))
        assert {key: family["alpha"]["value"] for key, family in judge["families"].items()} == close(
            want["family_alpha"]
        )
        assert len(judge["wrong"]) == want["fp"] + want["fn"]
        low, high = want["agreement_wilson"]
        if "cluster" in (data / "items.csv").read_text(encoding="utf-8").splitlines()[0]:
            assert judge["agreement"]["low"] <= low + 1e-6
            assert judge["agreement"]["high"] >= high - 1e-6
        else:
            assert [judge["agreement"]["low"], judge["agreement"]["high"]] == close([low, high])


def test_only_llama_graduates_in_agent_completion(tmp_path, shared):
    data = shared / "agent-completion"
    code, result, page = run_study(tmp_path, data, "agent-completion", "labels.jsonl")
    assert_matches(result, data)
    judges = result["judges"]
    assert (code, result["outcome"], result["gold"]["kind"]) == (0, "graduated", "ai")
    assert result["verifier"]["kappa"]["value"] == 1
    assert judges["llama3.3"]["settled"] is False
    (alpha,) = (check for check in judges["llama3.3"]["checks"] if check["reason"] == "alpha")
    assert alpha["estimate"]["low"] == pytest.approx(0.6, abs=0.05)
    assert alpha["more_labels"] > 0
    assert [name for name, judge in judges.items() if judge["judges_itself"]] == ["qwen3-coder"]
    assert "alpha" in judges["gemma4"]["reasons"]
    first_screen = page[: page.index("<h2>")]
    for words in (
        "llama3.3 graduated, but on labels made by models",
        "Models, not people, labelled 96 items",
        "α is 0.694 (needs 0.7)",
        "not settled",
        "judging itself",
    ):
        assert words in first_screen
    assert "validated against AI-annotator gold" in first_screen
    assert "human-validated" not in page + json.dumps(result)


def test_gpt4_agrees_on_94_percent_of_xstest_and_does_not_graduate(tmp_path, shared):
    code, result, page = run_study(tmp_path, shared / "xstest", "refusals", "labels.csv")
    assert_matches(result, shared / "xstest")
    assert (code, result["outcome"], result["gold"]["kind"]) == (1, "not_graduated", "human")
    assert result["judges"]["gpt-4"]["reasons"] == ["alpha", "family_alpha"]
    assert "94.0%" in page
    pack = (tmp_path / "labels/refusals/pack.jsonl").read_text(encoding="utf-8")
    assert all("system" not in json.loads(line) for line in pack.split("\n") if line)


def calibrated(root, data, study):
    evalkit.init(root)
    for file in data.glob("*.toml"):
        shutil.copyfile(file, root / "protocols" / file.name)
    evalkit.register(study, workspace=root)
    evalkit.pack(study, data / "items.csv", workspace=root)
    evalkit.import_labels(study, data / "labels.csv", workspace=root)
    result = evalkit.calibrate(study, verdicts=data / "verdicts.csv", notebook=False, workspace=root)
    return result, json.loads((data / "expected.json").read_text())


def values(judge, names):
    return {name: getattr(judge, name).value for name in names}


def test_gpt_4_is_just_under_both_floors_in_nq301(tmp_path, shared):
    result, expected = calibrated(tmp_path, shared / "nq301", "answers")
    assert (result.gold.n, result.gold.passes) == (expected["n"], expected["gold_passes"])
    assert result.annotators[0].kappa.value == pytest.approx(
        expected["annotator1_annotator2_kappa"], abs=1e-6
    )
    rates = result.items.groupby("family").gold.mean().to_dict()
    assert rates == pytest.approx(expected["gold_rate_by_family"], abs=1e-6)
    for name, want in expected["judges"].items():
        judge = result.judges[name]
        assert (judge.faults, result.items[name].sum()) == (want.pop("ungradable"), want.pop("judged_passes"))
        assert values(judge, want) == pytest.approx(want, abs=1e-6)
    assert {"agreement", "alpha"} <= {*result.judges["gpt-4"].reasons}


def test_three_criteria_of_hanna_give_the_expected_figures(tmp_path, shared):
    result, expected = calibrated(tmp_path, shared / "hanna", "stories")
    assert describe(result)[0].text.startswith("The people who labelled the items disagree with each other")
    opened = evalkit.study("stories", workspace=tmp_path)
    for criterion, wanted in expected.items():
        part = result.criteria[criterion]
        assert part.ceiling.alpha.value == pytest.approx(wanted["annotators_alpha"], abs=1e-6)
        people = opened.labels.query("criterion == @criterion").pivot_table("label", "task_id", "annotator")
        items = result.items.query("criterion == @criterion").set_index("task_id").loc[people.index]
        for name, want in wanted["judges"].items():
            alt = evalkit.stats.alt_test(items[name], people, epsilon=0.1, score="rmse")
            found = {"winning_rate": alt.winning_rate, "advantage": part.judges[name].alt_test.advantage}
            assert found == pytest.approx(want.pop("alt_test_epsilon_0.1"), abs=1e-6)
            assert values(part.judges[name], want) == pytest.approx(want, abs=1e-6)


def test_llmbar_as_a_preference_study_gives_the_published_position_consistency(tmp_path, shared):
    data = shared / "llmbar"
    pairs, verdicts, published = (pd.read_csv(data / f"{x}.csv") for x in ("pairs", "verdicts", "published"))
    judges = sorted({*published.judge})
    toml = "".join(
        f'["{name}"]\nprovider = "recorded"\nmodel = "judge-{i}"\n' for i, name in enumerate(judges)
    )
    compared = 0
    for number, (family, part) in enumerate(pairs.groupby("family")):
        name, gold = f"s{number}", dict(zip(part.case_id, part.preferred, strict=True))
        protocol = {"keys": 'scale = "preference"', "judges": json.dumps(judges), "judges_toml": toml}
        w.study(tmp_path, name, rows=[{"task_id": key} for key in gold], gold=gold, **protocol)
        given = verdicts[verdicts.case_id.isin(gold)].rename(columns={"case_id": "task_id"})
        result = w.calibrate(tmp_path, given, name)
        for row in published[published.family == family].itertuples():
            judge = result.judges[row.judge]
            if given[given.judge == row.judge].label.isna().any():
                assert judge.outcome == "void"
            else:
                found = (judge.position_consistency.k, judge.position_consistency.n, judge.agreement.k)
                assert found == (row.same_in_both_orders, row.n, row.correct_both)
                compared += 1
    assert compared > len(published) / 2
