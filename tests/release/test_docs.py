"""The manual's commands, run in the order of each page on a copy of the worked example.

A command that should not exit 0 says so in a comment. ID stands for the latest run or gate.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import workspaces as w
import yaml
from loopback import Loopback, shown, verdict

import evalkit
from evalkit._suite.gating.rules import GateReason

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# These wait for a person. tests/labelling/test_browser.py runs them.
INTERACTIVE = ("evalkit label", "evalkit audit")


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def example(tmp_path, monkeypatch):
    root = tmp_path / "the éxample"
    for folder in ("example", "labels", "notebooks", "protocols", "reports"):
        shutil.copytree(CHECKOUT / folder, root / folder)
    w.commit(root)
    (tmp_path / ".ssh").mkdir()
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / ".ssh/id_ed25519"], check=True
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(root)
    return root


def label_the_first_row(path):
    book = openpyxl.load_workbook(path)
    sheet = book.active
    sheet.delete_rows(3, sheet.max_row)
    sheet.cell(2, [cell.value for cell in sheet[1]].index("label") + 1, "pass")
    book.save(path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_commands_exit_as_the_page_says(page, example):
    for line in "".join(blocks(page, "sh")).splitlines():
        latest = max(w.records(example, "run") + w.records(example, "gate")).name
        words = [latest if word == "ID" else word for word in shlex.split(line, comments=True)]
        if line.startswith(INTERACTIVE):
            words.append("--help")
        if words[0] == "evalkit":
            code = w.cli(example, *words[1:]).code
        else:
            code = subprocess.run(["bash", "-c", line]).returncode
        assert code == int("# exits 1" in line), line
        if words[1] == "template":
            label_the_first_row(words[3])
    for program in blocks(page, "python"):
        exec(program, {})
    assert evalkit.verify().ok


@pytest.mark.parametrize(("outputs", "code"), [("baseline", 0), ("candidate", 1)])
def test_ci_jobs_pass_the_baseline_and_fail_the_candidate(example, tmp_path, outputs, code):
    github, gitlab = map(yaml.safe_load, blocks(CHECKOUT / "docs/gate.md", "yaml"))
    (step,) = (step["run"] for step in github["jobs"]["gate"]["steps"] if step.get("name") == "Gate")
    (example / "run-agent").write_text(f"#!/bin/sh\ncat example/{outputs}.csv\n")
    (example / "run-agent").chmod(0o755)
    commits = ("BASE", "GITHUB_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA", "CI_COMMIT_SHA")
    variables = dict.fromkeys(commits, w.git(example, "rev-parse", "HEAD"))
    variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    for script in (step, "\n".join(gitlab["gate"]["script"])):
        assert (
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=os.environ | variables).returncode
            == code
        )
    assert len(w.records(example, "gate")) == 2


def test_ci_jobs_refuse_a_change_that_loosens_the_gate(example, tmp_path):
    github, gitlab = map(yaml.safe_load, blocks(CHECKOUT / "docs/gate.md", "yaml"))
    assert '--base "$BASE"' in str(github["jobs"]["gate"]["steps"])
    assert "--base" in str(gitlab["gate"]["script"])
    w.write_suite(example, "support", scorer="contains", pass_threshold=0.1, regression_threshold=0.9)
    evalkit.publish("support")
    w.commit(example)
    options = {"subject": "support-agent", "base": github["jobs"]["gate"]["env"]["BASE"], "notebook": False}
    assert evalkit.gate("support", "example/candidate.csv", **options).reasons == ("rules_weakened",)


def test_pytest_recipe_passes_the_baseline_and_fails_the_candidate(example):
    exec(*blocks(CHECKOUT / "docs/gate.md", "python"), recipe := {})

    def agent(name):
        outputs = pd.read_csv("example/cases.csv").merge(pd.read_csv(f"example/{name}.csv"), on="case_id")
        return dict(zip(outputs["input"], outputs["output"], strict=True)).get

    recipe["test_agent_passes_its_gate"](agent("baseline"))
    with pytest.raises(AssertionError, match="The mean score fell"):
        recipe["test_agent_passes_its_gate"](agent("candidate"))


def test_nightly_recipe_pushes_a_revoked_standing(root, tmp_path):
    (job,) = map(yaml.safe_load, blocks(CHECKOUT / "docs/gate.md", "yml"))
    steps = {step.get("name"): step.get("run") for step in job["jobs"]["recheck"]["steps"]}
    with Loopback(lambda prompt: verdict(int(shown(prompt).split()[1]) % 2 == 0)) as server:
        evalkit.calibrate("s", notebook=False, workspace=w.study(root, judges_toml=server.toml("judge")))
        w.commit(w.suite(root, scorer="llm_judge", judge="judge", study="s"))
        w.git(root, "config", "receive.denyCurrentBranch", "updateInstead")
        w.git(tmp_path, "clone", root, "ci")
        server.script = lambda prompt: verdict(True)
        assert w.cli(tmp_path / "ci", *shlex.split(steps["Recheck"].replace("$STUDY", "s"))[1:]).code == 1
        subprocess.run(["bash", "-ec", steps["Commit"]], cwd=tmp_path / "ci", check=True)
        assert "judge_below_target" in w.gate(root).reasons


def test_checks_that_the_manual_shows_can_be_published(root):
    (root / "protocols/judges.toml").write_text(w.JUDGES.replace("[judge]", "[strict]"))
    (root / "protocols/suites/q.toml").write_text(*blocks(CHECKOUT / "docs/suites.md", "toml"))
    assert evalkit.publish("q", [{"case_id": "a", "must_cite": "7"}], workspace=root).n == 1


def test_protocol_and_judge_that_the_manual_shows_can_be_registered(root):
    (root / "protocols/judges.toml").write_text(*blocks(CHECKOUT / "docs/judges.md", "toml"))
    (root / "protocols/shown.toml").write_text(*blocks(CHECKOUT / "docs/studies.md", "toml"))
    shutil.copy(root / "protocols/study.toml.example", root / "protocols/template.toml")
    assert [w.cli(root, "register", name).code for name in ("shown", "template")] == [0, 0]


def test_every_reason_of_the_gate_is_listed_with_its_verdict():
    rows = re.findall(
        r"^\| (fail|warn|note) \| (.*?) \|", (CHECKOUT / "docs/gate.md").read_text("utf-8"), re.MULTILINE
    )
    listed = {name: effect for effect, names in rows for name in re.findall(r"\w+", names)}
    assert listed == {reason: reason.verdict.replace("pass", "note") for reason in GateReason}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
