"""In Chromium: from bare traces, through tags and the explore notebook, to an amended protocol."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import workspaces as w
from labelling.browser import CHROMIUM, Tab, chromium, expect, running

import evalkit

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]


@contextmanager
def opened(browser, root, notebook):
    """In a JupyterLab such as the user starts, with settings of its own."""
    home = root.parent / "home"
    settings = home / ".jupyter/lab/user-settings/@jupyterlab"
    for plugin, values in {
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }.items():
        (settings / plugin).parent.mkdir(parents=True)
        (settings / f"{plugin}.jupyterlab-settings").write_text(json.dumps(values))
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--ip=127.0.0.1",
        "--port=0",
        "--allow-root",
        "--no-browser",
    ]
    own = {"HOME": str(home), "JUPYTER_RUNTIME_DIR": str(home), "JUPYTER_TOKEN": "for-this-test"}
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--LabApp.extension_manager=readonly"], cwd=root, env=os.environ | own, stderr=log
        )
    try:
        while "is running at" not in (home / "log").read_text():
            assert server.poll() is None, (home / "log").read_text()
            time.sleep(0.05)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/lab/tree/{notebook}?token=for-this-test")
        # The toolbar's indicator says idle before there is a kernel, too.
        expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        yield page
    finally:
        server.terminate()
        server.wait()


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()


def test_bare_traces_become_criteria(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    w.write_rows(tmp_path / "traces.jsonl", [{"input": f"ask {n}", "output": f"said {n}"} for n in range(4)])
    label = w.cli(tmp_path, "init", "evals", "--table", "traces.jsonl").out.splitlines()[-1]
    with chromium() as browser:
        with running(w.command(*shlex.split(label)[1:])) as lab:
            tab = Tab(browser, lab.url)
            for note in ("Curt. #rude ", "#slow and #rude ", "#Slow "):
                tab.page.wait_for_timeout(1000)  # Sooner, the last answer would be taken for a first letter.
                tab.keys.type(f"r{note}")
                tab.keys.press("Escape")
                tab.wait_for_next(None)
                tab.press("f")
            tab.press("p")
            tab.page.close()

        with opened(browser, tmp_path / "evals", "notebooks/explore.ipynb") as page:
            run_all(page)
            outputs = page.locator(".jp-OutputArea-output")
            criteria = outputs.filter(has_text="[criteria.").inner_text()
            expect(outputs.get_by_role("row").filter(has_text="rude").last).to_contain_text("2 of 4")
            expect(outputs.locator("img")).to_have_count(2)

            with (tmp_path / "evals/protocols/traces.toml").open("a", encoding="utf-8") as protocol:
                protocol.write(criteria.replace("free of the problem #rude", "polite"))
            page.locator(".jp-CodeCell .cm-content").first.fill(
                'study, common, amend = None, 2, "Read the pilot."'
            )
            run_all(page)
            expect(outputs.last).to_contain_text("Amended traces (criteria): Read the pilot.")
    criteria = evalkit.register("traces", workspace="evals").protocol.criteria
    assert (set(criteria), criteria["rude"].question) == ({"rude", "slow"}, "Is the output polite?")
    assert "Curt." in criteria["rude"].rubric


def test_frozen_report_can_be_run_and_saved(root):
    report = root / w.calibrate(w.study(root), notebook=True).report
    path = report.with_suffix(".ipynb")
    with chromium() as browser, opened(browser, root, path.relative_to(root).as_posix()) as page:
        expect(page.locator(".jp-Cell").first).to_contain_text("This notebook is frozen")
        cells = page.locator(".jp-CodeCell .jp-InputPrompt")
        last = sum(cell["cell_type"] == "code" for cell in json.loads(path.read_bytes())["cells"])
        run_all(page)
        run_all(page)
        expect(cells.last).to_have_text(f"[{2 * last}]:")
        with page.expect_response(
            lambda response: response.request.method == "PUT" and "contents" in response.url
        ):
            page.keyboard.press("Control+s")
    assert evalkit.verify(workspace=root).problems == ()
