"""init, demo, --help, and names that must stay inside the workspace."""

import json
import subprocess
import sys

import pytest
import workspaces as w

HEAVY = {
    "numpy",
    "pandas",
    "scipy",
    "pydantic",
    "matplotlib",
    "papermill",
    "openai",
    "anthropic",
    "statsmodels",
}


@pytest.mark.parametrize(
    "program",
    ["from evalkit._cli import run; run(['--help'])", "import evalkit._server"],
    ids=["help", "server"],
)
def test_help_and_the_server_extension_import_nothing_heavy(program):
    listing = f"{program}; import json, sys; print(json.dumps(list(sys.modules)))"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).splitlines()[-1]
    assert not HEAVY & set(json.loads(loaded))


def test_init_overwrites_nothing(root):
    (root / "protocols/judges.toml").write_text("# mine")
    (root / "notebooks/gate.ipynb").unlink()
    assert w.cli(root, "init", "--json").json["created"] == ["notebooks/gate.ipynb"]
    assert (root / "protocols/judges.toml").read_text() == "# mine"


def test_demo_refuses_a_workspace_with_other_judges(root):
    done = w.cli(root, "demo", ".")
    assert (done.code, "judges.toml is there already" in done.err) == (2, True)
    assert not (root / "example").exists()


@pytest.mark.parametrize("name", ["../../outside", "/outside", "..", "a/b", "a\\b", "C:x", "NUL", "a\nb", ""])
def test_no_name_reaches_outside_the_workspace(root, tmp_path, name):
    w.suite(w.study(root, labelled=False))
    (tmp_path / "outside.toml").write_bytes((root / "protocols/s.toml").read_bytes())
    rows = w.write_rows(root / "rows.jsonl", [{"id": "t000", "label": 1, "output": "x", "annotator": name}])
    before = set(tmp_path.rglob("*"))
    for arguments in (
        ["register", name],
        ["pack", name, rows],
        ["import", name, rows],
        ["import", "s", rows],
        ["calibrate", name],
        ["publish", name, rows],
        ["gate", name, rows, "--subject", "agent"],
        ["show", name],
        ["baseline", name],
    ):
        assert w.cli(root, *arguments).code == 2, arguments
    w.write_protocol(root, "other", annotators=f'{json.dumps(name)} = {{ kind = "human" }}')
    assert w.cli(root, "register", "other").code == 2
    new = {path for path in set(tmp_path.rglob("*")) - before if path.parent != root / ".evalkit"}
    assert new == {root / "protocols/other.toml"}


@pytest.mark.parametrize("arguments", ["init .gitignore/new", "plan --sizes 16 --plot absent/plan.png"])
def test_mistaken_path_is_bad_input(root, arguments):
    assert w.cli(root, *arguments.split()).code == 2
