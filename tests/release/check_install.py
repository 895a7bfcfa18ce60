"""evalkit as a user installs it, outside the checkout. Run it with `make test-install`.

The file's name keeps it out of the ordinary test run. It needs chromium, and uv at the path in UV.
"""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest
from labelling.browser import Tab, chromium, running

CHECKOUT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([os.environ["UV"], "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, CHECKOUT)
    (built,) = folder.glob("*.whl")
    return built


def test_wheel_is_typed_and_carries_only_the_records_that_fix_a_split(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert "evalkit/py.typed" in names
    assert not [name for name in names if "__pycache__" in name]
    kinds = [Path(name).parent.name.split("-")[1] for name in names if "record.json" in name]
    assert sorted(kinds) == ["pack", "pack", "registration", "registration"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_labelling_and_gate_work_from_a_clean_install(wheel, source, tmp_path, monkeypatch):
    programs, root = tmp_path / "environment/bin", tmp_path / "my démo"
    monkeypatch.chdir(tmp_path)
    uv("venv", programs.parent)
    package = wheel if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    uv("pip", "install", "--compile-bytecode", "--python", programs / "python", package)

    def evalkit(*arguments, cwd=root):
        done = subprocess.run([programs / "evalkit", *arguments, "--json"], cwd=cwd, stdout=subprocess.PIPE)
        return done.returncode, json.loads(done.stdout)

    code, demo = evalkit("demo", root, cwd=tmp_path)
    assert code == 0
    assert "α by family for each judge" in (root / demo["calibration"]["report"]).read_text(encoding="utf-8")

    label = [programs / "evalkit", "label", "support-answers", "--annotator", "you", "--workspace", root]
    with chromium() as browser, running(label) as lab:
        Tab(browser, lab.url).press("p")
    assert lab.result["done"] == 1

    for outputs, expected in (("baseline", (0, "pass")), ("candidate", (1, "fail"))):
        for suite, folder in (("support", "example"), ("orders", "example/orders")):
            code, gate = evalkit("gate", suite, f"{folder}/{outputs}.csv", "--subject", "support-agent")
            assert (code, gate["verdict"]) == expected
            assert (root / gate["report"]).is_file()
    assert evalkit("verify")[0] == 0

    assert evalkit("init", "own", "--table", root / "example/orders/week-1.jsonl", cwd=tmp_path)[0] == 0
    assert (tmp_path / "own/notebooks/explore.ipynb").is_file()

    listed = subprocess.run(
        [programs / "jupyter", "server", "extension", "list"], capture_output=True, text=True, check=True
    )
    assert "evalkit" in listed.stdout + listed.stderr
