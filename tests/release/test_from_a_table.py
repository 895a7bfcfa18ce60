"""`init --table`: from one file to a pilot, to a study, or to a gate."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import workspaces as w

import evalkit
from evalkit._start import layout
from evalkit._study.calibration import run as calibrating
from evalkit._workspace.files import move

CHECKOUT = Path(__file__).parents[2]
BOTH = ["--people", "human", "--judges", "gpt"]
SCORED = ["--people", "label", "--judges", "score"]


def sums(n=80):
    """One in four is wrong, and gpt passes the first of those."""
    return pd.DataFrame(
        {
            "input": f"What is {i} + {i}?",
            "output": f"It is {2 * i if i % 4 else -1}.",
            "human": "pass" if i % 4 else "fail",
            "gpt": "pass" if i % 4 or i == 0 else "fail",
        }
        for i in range(n)
    )


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def start(here, monkeypatch):
    """`init` on a frame saved as mine.csv. It makes no report, which takes a kernel."""
    monkeypatch.setattr(calibrating, "renderer", lambda *_: None)

    def start(frame, *options, folder="my evals"):
        frame.to_csv("mine.csv", index=False)
        return w.cli(here, "init", folder, "--table", "mine.csv", *options, "--json")

    return start


def follow(command, *more):
    return w.cli(Path.cwd(), *shlex.split(command)[1:], *more, "--json")


def readme_commands():
    screen = (CHECKOUT / "README.md").read_text(encoding="utf-8").splitlines()[:35]
    assert any(line.startswith("make demo") for line in screen)
    return [line for line in screen if line.startswith("evalkit ")]


def test_two_commands_of_the_readme_reach_a_passing_gate_which_a_worse_agent_fails(here):
    init, gate, *_ = readme_commands()
    sums().to_csv("mine.csv", index=False)
    started = w.cli(here, *shlex.split(init)[1:])
    assert (started.code, started.out.splitlines()[-1].strip()) == (0, gate)
    report = re.search("^Report: (.*)", started.out, re.MULTILINE)[1]
    assert "The labels came before the registration" in Path(report).read_text(encoding="utf-8")
    passed = follow(gate, "--no-notebook", "--strict")
    assert (passed.code, passed.json["verdict"], passed.json["pass_rate"]["k"]) == (0, "pass", 61)

    worse = sums()
    worse.loc[1:3, ["output", "gpt"]] = ["No idea.", "fail"]
    worse.iloc[::-1].to_csv("mine.csv", index=False)
    failed = follow(gate, "--no-notebook")
    assert (failed.code, failed.json["reasons"]) == (1, ["regression"])
    suite = tomllib.loads(Path("evals/protocols/suites/mine.toml").read_text(encoding="utf-8"))
    assert (suite["pass_threshold"], suite["regression_threshold"]) == (pytest.approx(61 / 80 - 0.05), 0.02)
    assert evalkit.verify(workspace="evals").ok


@pytest.mark.parametrize(("rows", "pilot"), [(80, 40), (3, 3)])
def test_items_alone_get_a_pilot(here, rows, pilot):
    *_, init, label = readme_commands()
    sums(rows).to_json("traces.jsonl", orient="records", lines=True)
    done = follow(init)
    assert (done.code, done.json["next_step"]) == (0, label)
    assert "These columns were not used: gpt, human" in done.json["notes"][0]
    protocol = evalkit.register("traces", workspace="evals").protocol
    assert (protocol.judge_names, protocol.dev_share, protocol.people) == ([], 0.4, ["me"])
    assert evalkit.status(workspace="evals").studies["traces"].pilot == pilot


def test_labelled_rows_are_imported_and_a_judge_can_be_tried_on_them(start):
    frame = sums().drop(columns="gpt").assign(rationale="Checked. #sum").rename(columns={"human": "Ann (me)"})
    frame.loc[70:, "Ann (me)"] = ""
    done = start(frame, "--people", "ann (me)", "--study", "sums", "--question", 'Is it "right"?\\')
    assert (done.code, done.json["notes"]) == (0, ["The study leaves out 10 rows with no label."])
    status = evalkit.status(workspace="my evals").studies["sums"]
    assert (status.items, status.pilot, status.labels) == (70, 0, {"ann-me": 70})
    assert evalkit.register("sums", workspace="my evals").protocol.question == 'Is it "right"?\\'

    def right(item):
        return "-1" not in item.output

    evalkit.judges.Judge(provider="python", model="r", function=right, workspace="my evals").save("right")
    tried = follow(done.json["next_step"]).json
    assert (tried["n"], tried["misses"]) == (status.split.dev, [])
    assert len(evalkit.study("sums", workspace="my evals").tags) == status.split.dev


def joined(folder):
    items, labels, verdicts = (
        pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
        for name in ("items", "labels", "verdicts")
    )
    final = labels.groupby("task_id").label.agg(lambda given: given.mode()[0])
    if (folder / "resolutions.csv").exists():
        final.update(pd.read_csv(folder / "resolutions.csv").set_index("task_id").label)
    wide = verdicts.pivot(index="task_id", columns="judge", values="label").assign(final=final)
    return items.join(wide, on="task_id")


@pytest.mark.parametrize("name", ["nq301", "xstest"])
def test_published_studies_give_their_figures_and_no_suite(start, shared, name):
    expected = json.loads((shared / name / "expected.json").read_bytes())
    done = start(joined(shared / name), "--people", "final", "--judges", ",".join(expected["judges"]))
    found = done.json["calibration"]
    assert (done.code, found["gold"]["n"], found["gold"]["passes"]) == (
        1,
        expected["n"],
        expected["gold_passes"],
    )
    for judge, figures in expected["judges"].items():
        for statistic in ("agreement", "kappa", "alpha"):
            assert found["judges"][judge][statistic]["value"] == pytest.approx(figures[statistic], abs=1e-6)
    assert not evalkit.status(workspace="my evals").suites
    assert len(follow(done.json["next_step"]).json["misses"]) == {"nq301": 227, "xstest": 18}[name]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ({"n": "id"}, []),
        ({"n": "Task ID"}, []),
        ({"n": "uuid", "input": "prompt"}, ["--column", "task_id=uuid", "--column", "input=prompt"]),
        ({"n": "scorer"}, []),
        ({"human": "label"}, ["--people", "label"]),
        ({}, ["--column", "label=human"]),
        ({"gpt": "GPT-4o (v2)"}, ["--judges", "GPT-4o (v2)"]),
        ({"gpt": "judge"}, ["--judges", "judge"]),
    ],
)
def test_printed_gate_reads_the_judges_verdicts_from_the_same_file(start, names, options):
    frame = sums().assign(n=range(80))
    frame.loc[70:, "human"] = ""
    done = start(frame.rename(columns=names), *BOTH, *options)
    gate = follow(done.json["next_step"], "--no-notebook")
    assert (gate.code, gate.json["verdict"], gate.json["pass_rate"]["k"]) == (0, "pass", 61)


def test_persons_labels_never_stand_in_for_a_judge_whose_column_is_missing(start):
    frame = sums().rename(columns={"human": "label"})
    gate = start(frame, "--people", "label", "--judges", "gpt").json["next_step"]
    frame.drop(columns="gpt").to_csv("mine.csv", index=False)
    others = [f"evalkit {x} mine --verdicts mine.csv --workspace 'my evals'" for x in ("calibrate", "try")]
    for done in map(follow, [gate, *others]):
        assert done.code == 2
        assert "has no verdicts from the judge gpt" in done.json["error"]


def test_suite_is_for_the_first_judge_that_graduates_and_the_page_counts_those_tried(start, here):
    frame = sums().assign(lenient="pass", later=lambda rows: rows.human)
    frame.to_csv("mine.csv", index=False)
    made = evalkit.init("evals", table="mine.csv", people="human", judges=["lenient", "gpt", "later"])
    assert 'judge = "gpt"' in Path("evals/protocols/suites/mine.toml").read_text(encoding="utf-8")
    assert "3 judges have been tested" in made._repr_html_()
    assert len(made.calibration.items) > 0
    assert {*pd.read_json("evals/labels/mine/pack.jsonl", lines=True)} == {"task_id", "input", "output"}


def test_thin_table_gates_with_a_warning(start):
    done = start(sums().iloc[1:13], *BOTH)
    gate = follow(done.json["next_step"], "--no-notebook", "--strict")
    assert (gate.code, gate.json["reasons"]) == (1, ["thin_calibration"])


def test_people_who_disagree_are_sent_to_the_audit_and_then_to_calibrate(start):
    frame = sums().assign(second=lambda rows: rows.human, id=range(80))
    frame.loc[5, "second"], frame.loc[6, "second"], frame.loc[7, ["human", "second"]] = "fail", "", ""
    done = start(frame, "--people", "human,second", "--judges", "gpt")
    assert (done.code, done.json["baseline"]) == (3, None)
    assert done.json["next_step"] == "evalkit audit mine --annotator human --workspace 'my evals'"
    resolution = {"task_id": "5", "annotator": "human", "label": "pass", "rationale": "It is 10."}
    evalkit.import_labels("mine", [resolution], resolutions=True, workspace="my evals")
    again = follow(re.search("`(.*)`", done.json["advice"])[1])
    assert (again.code, again.json["judges"]["gpt"]["agreement"]["k"]) == (0, 78)


def blank(frame):
    frame.loc[9, "gpt"] = ""
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "why"),
    [
        (pd.concat([sums(), sums(2).iloc[1:]]), [], "Inputs repeat, in 1 row"),
        (
            sums().drop(columns="input").assign(output=lambda x: x.output + x.index.astype(str)),
            [],
            "needs an input",
        ),
        (blank(sums(200)), [], "gpt has no verdict on 1 row"),
        (sums().replace({"pass": 3, "fail": 1}), ["--scale", "1,2,3"], "which answers on this scale"),
        (sums().replace({"fail": "refused"}), ["--scale", "pass,refused"], "which answers on this scale"),
        (sums().assign(judge="gpt", label=lambda rows: rows.human), [], 'would take "label"'),
        (sums().rename(columns={"human": "label", "gpt": "score"}), SCORED, 'would take "label"'),
    ],
)
def test_graduate_gets_no_suite_that_could_not_be_trusted_and_is_told_why(start, frame, options, why):
    done = start(frame, *BOTH, *options)
    assert (done.code, done.json["calibration"]["gold"]["n"]) == (0, len(frame))
    assert why in done.json["notes"][-1]
    assert not evalkit.status(workspace="my evals").suites


def test_secret_in_an_input_reaches_neither_pack_nor_suite(start, here):
    frame = sums()
    frame.loc[1, "input"] = f"My key is {(secret := 'sk-' + 'A1' * 12)}"
    done = start(frame, *BOTH)
    assert follow(done.json["next_step"], "--no-notebook").code == 0
    assert w.files_holding(secret, here / "my evals") == []


@pytest.mark.parametrize(
    ("frame", "options", "causes"),
    [
        (
            sums().replace({"human": {"fail": "maybe"}}).rename(columns={"output": "reply"}),
            ["--people", "human", "--judges", "gtp", "--study", "a/b"],
            [
                'no column "output"',
                'row 2: the column "human" has "maybe", not pass or fail, in 20 rows',
                '"reply", "human"',
                'Did you mean "gpt"',
                "a/b",
            ],
        ),
        (sums()[["human"]], BOTH, ['no column "output"', 'no column "gpt"']),
        (sums().assign(output=""), [], ["Every output in mine.csv is empty"]),
        (sums(), ["--column", "input=inptu"], ['Did you mean "input"']),
        (sums(), ["--judges", "gpt"], ["with --people"]),
        (sums(), ["--people", "human,gpt", "--judges", "GPT"], ["which is in --people too"]),
        (sums(), [*BOTH, "--column", "reference=gpt"], ["which is the items' reference too"]),
        (sums(), [*BOTH, "--column", "family=human"], ["which is the items' family too"]),
        (sums().assign(gpt=""), BOTH, ['"gpt", which is empty']),
        (sums().assign(id=7), BOTH, ['task_id "7" is also at row 2']),
        (pd.concat([sums().assign(annotator=name) for name in "ab"]), BOTH, ["several rows for one item"]),
        (sums().rename(columns={"human": "pack"}), ["--people", "pack"], ["share a file with the pack"]),
    ],
)
def test_one_refusal_names_every_cause_and_leaves_nothing(start, here, frame, options, causes):
    done = start(frame, *options, folder="new/evals")
    assert (done.code, [cause for cause in causes if cause not in done.json["error"]]) == (2, [])
    assert [path.name for path in here.iterdir()] == ["mine.csv"]


def test_folder_may_hold_only_the_table_and_hidden_files(start, here):
    (here / ".gitignore").write_text("mine")
    assert start(sums(), folder=".").json["next_step"] == "evalkit label mine --annotator me"
    before = {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}
    assert ". is not empty" in start(sums(), "--study", "other", folder=".").err
    assert {path: path.read_bytes() for path in here.rglob("*") if path.is_file()} == before
    assert before[here / ".gitignore"] == b"mine"
    assert w.cli(here, "init").code == 0
    assert "--table FILE" in w.cli(here, "init", "--people", "human").err


def test_label_studio_export_gives_its_annotators_labels(here):
    def task(n, row):
        answer = {"from_name": "ok", "type": "choices", "value": {"choices": [row.human]}}
        given = {"completed_by": {"id": 1, "email": "ann@example.com"}, "result": [answer]}
        return {"id": n, "data": {"id": f"t{n}", "output": row.output}, "annotations": [given]}

    Path("export.json").write_text(json.dumps([task(*entry) for entry in sums(8).iterrows()]))
    options = {"table": "export.json", "from_tool": "label-studio"}
    with pytest.raises(evalkit.BadInputError, match=r"Choose from: ann@example\.com"):
        evalkit.init("evals", people="bob", **options)
    evalkit.init("evals", people="ann@example.com", **options)
    assert evalkit.status(workspace="evals").studies["export"].labels == {"ann@example.com": 8}


def test_promptfoo_results_with_labels_in_their_metadata_reach_a_gate(start):
    first = json.loads((CHECKOUT / "tests/readers/promptfoo/single.json").read_bytes())["results"]["results"][
        0
    ]

    def result(n, row):
        graded = {"pass": row.gpt == "pass", "score": int(row.gpt == "pass")}
        parts = [first["gradingResult"]["componentResults"][0] | graded]
        return first | {
            "testIdx": n,
            "testCase": first["testCase"] | {"vars": {"id": f"t{n}"}, "metadata": {"human": row.human}},
            "prompt": first["prompt"] | {"raw": row.input},
            "response": {"output": row.output},
            "gradingResult": graded | {"componentResults": parts},
        }

    w.write_rows(Path("results.jsonl"), [result(*entry) for entry in sums().iterrows()])
    made = evalkit.init(
        "evals", table="results.jsonl", from_tool="promptfoo", people="human", judges="correct"
    )
    gate = follow(made.next_step, "--no-notebook")
    assert (made.calibration.judges["correct"].agreement.k, gate.code, gate.json["pass_rate"]["k"]) == (
        79,
        0,
        61,
    )


def interrupted(start, monkeypatch, writes):
    moves = iter([move] * writes)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(
            layout, "move", lambda a, b: (next(moves, interrupt) if "my evals" in str(b) else move)(a, b)
        )
        assert start(sums(12), "--people", "human").code == 130


@pytest.mark.parametrize("writes", [0, 1, 4, 12, 20])
def test_a_start_that_was_killed_is_finished_by_running_it_again(here, start, monkeypatch, writes):
    interrupted(start, monkeypatch, writes)
    assert start(sums(12), "--people", "human").json["kept"] in ([], [".gitattributes", ".gitignore"])
    assert (w.cli(here / "my evals", "verify").code, len(w.records(here / "my evals"))) == (0, 2)
    assert "is not empty" in start(sums(12), "--people", "human").json["error"]


def test_a_label_added_after_a_killed_start_is_never_cleared(here, start, monkeypatch):
    interrupted(start, monkeypatch, 12)
    with (file := here / "my evals/labels/mine/human.jsonl").open("a") as labels:
        labels.write("{}\n")
    assert "is not empty: it has labels" in start(sums(12), "--people", "human").json["error"]
    assert file.read_text().endswith("{}\n")


def test_a_table_with_other_names_is_told_to_map_them_and_not_to_add_ids(start):
    frame = sums(12).rename(columns={"input": "prompt", "output": "response"})
    error = start(frame, *BOTH).json["error"]
    assert ("--column input=NAME" in error, "task_id" in error) == (True, False)


def test_two_people_whose_names_would_become_one_are_named(start):
    frame = sums(12).rename(columns={"human": "rater #1", "gpt": "rater (1)"})
    assert 'both be the annotator "rater-1"' in start(frame, "--people", "rater #1,rater (1)").json["error"]
