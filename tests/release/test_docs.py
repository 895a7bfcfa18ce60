"""The manual's code blocks, run in the order in which a reader meets them.

The tutorial starts in an empty folder, the guides follow each other on a made-up user's files, and every
other page runs in a copy of the worked example.

- An `sh` block is run. A command that should exit 1 says so in a comment. ID stands for the latest run or
  gate, and ITEM for an item's id. A screen waits for a person, so only its flags are checked.
- A `python` block is run.
- A `toml` block whose first line is a comment with a path is saved there.
- A `diff` block edits the file in its first line. Its added lines follow the line that comes before them.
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
from evalkit._study.calibration import run as calibrating
from evalkit._study.calibration.rules import Reason
from evalkit._study.gold import State
from evalkit._study.study import Study
from evalkit._suite.gating.rules import GateReason
from evalkit._workspace import Workspace

CHECKOUT = Path(__file__).parents[2]
DOCS = CHECKOUT / "docs"
TUTORIAL = DOCS / "tutorial.md"
TASKS = (
    "start-from-a-table",
    "get-labels-from-experts",
    "improve-a-judge",
    "gate-a-pull-request",
    "check-it-weekly",
    "replace-a-model",
    "compare-systems",
)
GUIDES = [DOCS / "guides" / f"{task}.md" for task in TASKS]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "example/README.md", *sorted(DOCS.rglob("*.md"))]
OLLAMA = "http://127.0.0.1:11434/v1"


def fenced(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [text for kind, text in fenced(page) if kind == language]


def copy_example(root):
    for folder in ("example", "labels", "notebooks", "protocols", "reports"):
        shutil.copytree(CHECKOUT / folder, root / folder)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's folder, with an SSH key. Reports take a kernel each, and are tested elsewhere."""
    (tmp_path / ".ssh").mkdir()
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / ".ssh/id_ed25519"], check=True
    )
    (tmp_path / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(calibrating, "renderer", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def example(home):
    copy_example(root := home / "the éxample")
    w.commit(root)
    os.chdir(root)
    return root


class Reader:
    """Does what a page says, in the current folder."""

    judge_url = None

    def follow(self, page):
        for kind, text in fenced(page):
            if kind == "sh":
                for line in text.splitlines():
                    self.type(line)
            elif kind == "python":
                exec(text, {})
            elif kind == "diff":
                self.edit(*text.splitlines())
            elif kind == "toml" and (path := re.match(r"# (protocols/\S+)\n", text)):
                assert "openai" not in text or (OLLAMA in text and self.judge_url)
                Path(path[1]).write_text(text.replace(OLLAMA, str(self.judge_url)), encoding="utf-8")

    def edit(self, header, *changes):
        path = Path(header.removeprefix("--- "))
        lines, at = path.read_text(encoding="utf-8").splitlines(), 0
        for sign, text in ((change[0], change[1:]) for change in changes):
            if sign == "+":
                lines.insert(at, text)
            else:
                at = [line.partition("  #")[0].rstrip() for line in lines].index(text)
            if sign == "-":
                del lines[at]
            else:
                at += 1
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def type(self, line):
        program, *words = shlex.split(line, comments=True)
        expected, here = int("# exits 1" in line), Path.cwd()
        if program == "cd":
            os.chdir(*words)
        elif program != "evalkit":
            assert subprocess.run(["bash", "-c", line]).returncode == expected, line
        elif words[0] == "demo":
            # test_example.py shows that the demo gives these files.
            copy_example(here / words[1])
        elif words[0] in ("label", "audit") and "--revoke" not in words:
            assert w.cli(here, *words, "--help").code == 0, line
            self.use_screen(*words)
        else:
            if "ID" in words:
                words[words.index("ID")] = max(w.records(here, "run") + w.records(here, "gate")).name
            done = w.cli(here, *words, *["--no-notebook"] * (words[0] == "gate"))
            assert done.code == expected, f"{line}\n{done.out}{done.err}"
            if words[0] == "template":
                self.fill_in(words[2])

    def use_screen(self, command, study, *flags):
        assert study in Workspace.find(None).studies()


class Newcomer(Reader):
    def use_screen(self, command, study, *flags):
        """Five items, all failed, so that some labels contradict the models'."""
        keys = [*Study(Workspace.find(None), study).items][:5]
        evalkit.import_labels(study, [{"task_id": key, "label": "fail"} for key in keys], annotator=flags[1])


def truth(output):
    return "fail" if "wrong" in output else "pass"


class Team(Reader):
    """Also labels, with no mistake. Carol is among those who do, so her withdrawal leaves gaps."""

    def use_screen(self, command, study, *flags):
        found = Study(Workspace.find(None), study)
        waiting = [key for key, gold in found.gold_of(None).items() if gold.state is State.INCOMPLETE]
        rows = [
            {"task_id": key, "annotator": name, "label": truth(found.items[key].output)}
            for key in waiting
            for name in found.protocol.people[::-1][:2]
            if name not in {label.annotator for label in found.labels.live(key)}
        ]
        if command == "label" and rows:
            evalkit.import_labels(study, rows)

    def fill_in(self, path):
        book = openpyxl.load_workbook(path)
        head, first = book.active[1], book.active[2]
        cells = {name.value: cell for name, cell in zip(head, first, strict=True)}
        cells["label"].value = truth(cells["output"].value)
        book.save(path)


def replies(name, n, every=3):
    """One in `every` has a slip. Most are dates, so a judge that misses those fails on any split."""
    slips = ("a wrong amount", "a wrong date", "a wrong date")
    return pd.DataFrame(
        {
            "case_id": f"{name}-{i}",
            "input": f"Question {i} of {name}",
            "output": f"Reply {i} has {'no slip' if i % every else slips[i // every % 3]}.",
        }
        for i in range(1, n + 1)
    )


def write_files_of_a_user(home):
    """Those that belong in the workspace are returned, since the first guide has yet to make it."""
    replies("traces", 250).drop(columns="case_id").to_json("traces.jsonl", orient="records", lines=True)
    mine = replies("mine", 60).drop(columns="case_id")
    mine.assign(human=mine.output.map(truth), gpt=mine.output.map(truth)).to_csv("mine.csv", index=False)
    systems = [
        {"prompt": i, "system": name, "gpt": truth(output), "ann": truth(output) * (i % 5 == 0)}
        for name, every in (("old", 2), ("new", 9))
        for i, output in enumerate(replies(name, 200, every).output)
    ]
    lines = {"orient": "records", "lines": True}
    return {
        "mine.csv": (home / "mine.csv").read_text(),
        "fresh.jsonl": replies("fresh", 100).drop(columns="case_id").to_json(**lines),
        "week-12.jsonl": replies("week", 40).drop(columns="case_id").to_json(**lines),
        "cases.csv": replies("case", 30)[["case_id", "input"]].to_csv(index=False),
        "outputs.csv": replies("case", 30, 15)[["case_id", "output"]].to_csv(index=False),
        "worse.csv": replies("case", 30, 3)[["case_id", "output"]].to_csv(index=False),
        "systems.csv": pd.DataFrame(systems).to_csv(index=False),
    }


def finds_what_its_rubric_names(prompt):
    slip = re.search(r"wrong (\w+)", shown(prompt))
    return verdict(not (slip and f"every {slip[1]}" in prompt))


def test_tutorial_reaches_a_gate_that_fails_the_ten_cases_that_it_promises(home):
    Newcomer().follow(TUTORIAL)
    (gate,) = (evalkit.show(record.name) for record in w.records(home / "shop", "gate"))
    assert "regression" in gate.reasons
    assert (len(gate.baseline.broke), "before-tax" in gate.baseline.broke) == (10, True)
    assert evalkit.verify().ok


def test_guides_take_one_study_from_traces_through_a_failure_to_a_new_model(home):
    later, team = write_files_of_a_user(home), Team()
    with Loopback(finds_what_its_rubric_names) as server:
        team.judge_url = server.base_url()
        team.follow(GUIDES[0])
        for name, text in later.items():
            Path(name).write_text(text)
        w.commit(Path.cwd())
        for guide in GUIDES[1:]:
            team.follow(guide)
    shown_again = [evalkit.show(record.name) for record in w.records(Path.cwd(), "calibration")]
    tests = [(one.round, one.judges["strict"]) for one in shown_again if not one.is_recheck]
    assert [(name, judge.outcome, judge.post_hoc, bool(judge.replaces)) for name, judge in tests] == [
        (None, "not_graduated", False, False),
        ("second", "graduated", False, False),
        ("w12", "graduated", False, False),
        ("w12", "graduated", False, True),
    ]
    assert evalkit.verify().ok


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page not in (TUTORIAL, *GUIDES) and blocks(page, "sh") + blocks(page, "python")
    ],
    ids=lambda page: str(page.relative_to(CHECKOUT)),
)
def test_blocks_run_in_the_worked_example(page, example):
    Reader().follow(page)
    assert evalkit.verify().ok


def test_tutorial_and_guides_are_under_7000_words():
    assert sorted(DOCS.glob("guides/*")) == sorted(GUIDES)
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in (TUTORIAL, *GUIDES)) < 7000


def test_no_example_calibrates_without_naming_the_judge():
    code = (text for page in PAGES for kind, text in fenced(page) if kind != "pycon")
    lines = [line for text in code for line in text.splitlines() if re.search(r"evalkit[ .]calibrate", line)]
    assert lines
    assert [line for line in lines if not re.search(r"--judge|judges=", line)] == []


def test_readme_links_to_every_page():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"({page.relative_to(CHECKOUT).as_posix()})" not in readme] == []


def test_every_reason_code_has_a_row():
    rows = re.findall(r"^\|.*", (DOCS / "reasons.md").read_text(encoding="utf-8"), re.MULTILINE)
    listed = {code for row in rows for code in re.findall(r"`(\w+)`", "".join(row.split("|")[:3]))}
    assert {*GateReason, *Reason} - listed == set()


def ci_jobs():
    pages = (DOCS / "guides/gate-a-pull-request.md", DOCS / "integrations.md")
    return [yaml.safe_load(*blocks(page, "yaml")) for page in pages]


@pytest.mark.parametrize(("outputs", "code"), [("baseline", 0), ("candidate", 1)])
def test_ci_jobs_pass_the_baseline_and_fail_the_candidate(example, tmp_path, outputs, code):
    github, gitlab = ci_jobs()
    (step,) = (step["run"] for step in github["jobs"]["gate"]["steps"] if step.get("name") == "Gate")
    (example / "run-agent").write_text(f"#!/bin/sh\ncat example/{outputs}.csv\n")
    (example / "run-agent").chmod(0o755)
    commits = ("BASE", "GITHUB_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA", "CI_COMMIT_SHA")
    variables = dict.fromkeys(commits, w.git(example, "rev-parse", "HEAD"))
    variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    for script in (step, "\n".join(gitlab["gate"]["script"])):
        job = ["bash", "-eo", "pipefail", "-c", f"{script.rstrip()} --no-notebook"]
        assert subprocess.run(job, env=os.environ | variables).returncode == code
    assert len(w.records(example, "gate")) == 2


def test_ci_jobs_refuse_a_change_that_loosens_the_gate(example, tmp_path):
    github, gitlab = ci_jobs()
    assert '--base "$BASE"' in str(github["jobs"]["gate"]["steps"])
    assert "--base" in str(gitlab["gate"]["script"])
    w.write_suite(example, "support", scorer="contains", pass_threshold=0.1, regression_threshold=0.9)
    evalkit.publish("support")
    w.commit(example)
    options = {"subject": "support-agent", "base": github["jobs"]["gate"]["env"]["BASE"], "notebook": False}
    assert evalkit.gate("support", "example/candidate.csv", **options).reasons == ("rules_weakened",)


def test_pytest_recipe_passes_the_baseline_and_fails_the_candidate(example):
    exec(*blocks(DOCS / "integrations.md", "python"), recipe := {})

    def agent(name):
        outputs = pd.read_csv("example/cases.csv").merge(pd.read_csv(f"example/{name}.csv"), on="case_id")
        return dict(zip(outputs["input"], outputs["output"], strict=True)).get

    recipe["test_agent_passes_its_gate"](agent("baseline"))
    with pytest.raises(AssertionError, match="The mean score fell"):
        recipe["test_agent_passes_its_gate"](agent("candidate"))


def test_nightly_recipe_pushes_a_revoked_standing(root, tmp_path):
    (job,) = map(yaml.safe_load, blocks(DOCS / "integrations.md", "yml"))
    steps = {step.get("name"): step.get("run") for step in job["jobs"]["recheck"]["steps"]}
    with Loopback(lambda prompt: verdict(int(shown(prompt).split()[1]) % 2 == 0)) as server:
        evalkit.calibrate("s", notebook=False, workspace=w.study(root, judges_toml=server.toml("judge")))
        w.commit(w.suite(root, scorer="llm_judge", judge="judge", study="s"))
        w.git(root, "config", "receive.denyCurrentBranch", "updateInstead")
        w.git(tmp_path, "clone", root, "ci")
        server.script = lambda prompt: verdict(True)
        recheck = steps["Recheck"].replace("$STUDY", "s").replace("$JUDGE", "judge")
        assert w.cli(tmp_path / "ci", *shlex.split(recheck)[1:]).code == 1
        subprocess.run(["bash", "-ec", steps["Commit"]], cwd=tmp_path / "ci", check=True)
        assert "judge_below_target" in w.gate(root).reasons


def test_checks_that_the_manual_shows_can_be_published(root):
    (root / "protocols/judges.toml").write_text(w.JUDGES.replace("[judge]", "[strict]"))
    (root / "protocols/suites/q.toml").write_text(*blocks(DOCS / "suites.md", "toml"))
    assert evalkit.publish("q", [{"case_id": "a", "must_cite": "7"}], workspace=root).n == 1


def test_protocol_and_judge_that_the_manual_shows_can_be_registered(root):
    (root / "protocols/judges.toml").write_text(*blocks(DOCS / "judges.md", "toml"))
    (root / "protocols/shown.toml").write_text(*blocks(DOCS / "studies.md", "toml"))
    shutil.copy(root / "protocols/study.toml.example", root / "protocols/template.toml")
    assert [w.cli(root, "register", name).code for name in ("shown", "template")] == [0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
