"""Reading a report is harmless, changing one is found, and no decision rests on one."""

import json
import re
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
import workspaces as w

import evalkit
from evalkit._ledger import Ledger
from evalkit._suite.gating.baseline import Pin
from evalkit._workspace import Workspace

RELEASED = Path(__file__).parents[1] / "release/format-1"


@pytest.fixture
def root(tmp_path):
    """Release 1.0's workspace, with a record of today's that has the same report."""
    root = shutil.copytree(RELEASED, tmp_path / "old")
    ledger, (notebook,) = Ledger(Workspace(root)), root.glob("reports/*/report.ipynb")
    ledger.add(ledger.all(Pin)[-1], render=lambda _: {notebook.name: notebook.read_bytes()})
    w.commit(root)
    return root


def save_in_jupyter(path, change=lambda notebook: None):
    """What JupyterLab 4 does to a notebook, on another Python and with a cell folded."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.kernelspec.display_name = "Python 3 (ipykernel)"
    notebook.metadata.language_info = {"name": "python", "version": "3.13.1"}
    notebook.cells[0].metadata.update(editable=True, jupyter={"source_hidden": True})
    change(notebook)
    nbformat.write(notebook, path)


def problems(root, since="HEAD"):
    return evalkit.verify(since=since, workspace=root).problems


def test_saving_any_notebook_of_a_record_is_harmless(root):
    ledger, notebooks = Ledger(Workspace(root)), sorted(root.glob("reports/*/*.ipynb"))
    registered = notebooks[0].read_bytes()
    assert [path.name for path in notebooks] == ["calibrate.ipynb", "report.ipynb", "report.ipynb"]
    for path in notebooks:
        save_in_jupyter(path)
    assert problems(root) == ()
    assert ledger.data(notebooks[0].parent.name, "calibrate.ipynb") == registered
    w.commit(root)
    w.git(root, "checkout", "HEAD^", "--", "reports")
    assert problems(root) == ()


def test_new_report_says_that_it_is_frozen_and_running_it_changes_nothing_sealed(tmp_path):
    w.pinned(w.suite(w.study(tmp_path)))
    page = tmp_path / w.gate(tmp_path, notebook=True).report
    w.commit(tmp_path)
    notebook = nbformat.read(path := page.with_suffix(".ipynb"), as_version=4)
    assert ("is frozen" in notebook.cells[0].source, "is frozen" in page.read_text("utf-8")) == (True, False)
    nbclient.execute(notebook, cwd=path.parent)
    # As an editor does that takes no notice of the file's mode.
    path.unlink()
    nbformat.write(notebook, path)
    assert problems(tmp_path) == ()


def test_running_an_old_report_warns_and_makes_it_read_only(root, monkeypatch, capsys):
    folder = w.records(root, "calibration")[0]
    monkeypatch.chdir(folder)
    evalkit.notebook.calibration(record=folder.name)
    assert "is frozen" in capsys.readouterr().err
    assert not (folder / "report.ipynb").stat().st_mode & 0o222
    assert w.git(root, "status", "--porcelain") == ""


def test_checkpoint_that_git_leaves_on_another_branch_is_no_record(root):
    ledger = Ledger(Workspace(root))
    record = root / "reports" / ledger.add(ledger.all(Pin)[-1]).id
    w.commit(root)
    (record / ".ipynb_checkpoints").mkdir()
    (record / ".ipynb_checkpoints/report-checkpoint.ipynb").touch()
    w.git(root, "checkout", "HEAD^")
    assert record.is_dir()
    assert (problems(root), w.cli(root, "status").code) == ((), 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda notebook: notebook.cells[1].update(source="record = None"),
        lambda notebook: notebook.cells[1].outputs.append(nbformat.v4.new_output("stream", text="Graduated")),
        lambda notebook: notebook.cells.pop(),
        lambda notebook: notebook.cells.reverse(),
    ],
)
def test_changed_cells_and_outputs_are_found(root, change):
    for path in (notebooks := sorted(root.glob("reports/*/*.ipynb"))):
        save_in_jupyter(path, change)
    found = " ".join(problems(root, None))
    for path in notebooks:
        assert f"{path.parent.name}: {path.name} was edited" in found


def test_since_finds_a_report_that_was_changed_and_sealed_again(root):
    record = w.records(root, "calibration")[0].name
    Ledger(Workspace(root)).render_again(record, lambda _: {"report.html": b"Graduated!"})
    assert problems(root, None) == ()
    assert "not the one that HEAD had" in problems(root)[0]


@pytest.mark.parametrize("name", ["report.html", "report.ipynb", "rendering.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text(json.dumps([1]))])
def test_damaged_report_stops_no_decision(root, name, damage):
    before = evalkit.status(workspace=root), evalkit.findings(workspace=root).findings[0].id
    for path in root.glob(f"reports/*/{name}"):
        damage(path)
    assert (evalkit.status(workspace=root), evalkit.findings(workspace=root).findings[0].id) == before
    assert "--render" in problems(root)[0]


def test_advice_makes_a_damaged_report_again(root):
    calibration, pin = w.records(root, "calibration")[0], w.records(root, "baseline")[-1]
    for record in (calibration, pin):
        (record / "report.html").write_text("Oops")
    w.commit(root)
    for line in re.findall(r"`evalkit (.*?)`", " ".join(problems(root))):
        assert w.cli(root, *line.split()).code == 0
    assert problems(root) == ()
    assert calibration.name in (calibration / "report.html").read_text(encoding="utf-8")
    assert "has no report" in w.cli(root, "show", pin.name, "--render").err
