"""Two published studies, through the commands and the notebook. expected.json is from other libraries."""

import json
import shutil

import pytest
from workspaces import cli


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
        "llama3.3 graduated against AI gold",
        "α is 0.694, under 0.7",
        "not settled",
        "judging itself",
    ):
        assert words in first_screen
    assert "validated against independent AI-annotator gold" in first_screen
    assert "human-validated" not in page + json.dumps(result)


def test_gpt4_agrees_on_94_percent_of_xstest_and_does_not_graduate(tmp_path, shared):
    code, result, page = run_study(tmp_path, shared / "xstest", "refusals", "labels.csv")
    assert_matches(result, shared / "xstest")
    assert (code, result["outcome"], result["gold"]["kind"]) == (1, "not_graduated", "human")
    assert result["judges"]["gpt-4"]["reasons"] == ["alpha", "family_alpha"]
    assert "94.0%" in page
    pack = (tmp_path / "labels/refusals/pack.jsonl").read_text(encoding="utf-8")
    assert all("system" not in json.loads(line) for line in pack.split("\n") if line)
