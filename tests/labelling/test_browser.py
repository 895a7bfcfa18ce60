"""The whole way, in JupyterLab and Chromium: label, lose the kernel, reload, reopen, audit, calibrate."""

import signal
from urllib.parse import urlsplit

import pytest
import workspaces
from labelling.browser import CHROMIUM, Tab, chromium, expect, kernel_of, running
from labelling.sessions import answers

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]

MARKUP = '<img src="/not-an-image" onerror="document.title = 0"> costs $5 and $10, **really**'
RATIONALE = "pass? fail, skip, back: dd xx a b m y 00 ii"
LONG_NUMBER = '{"order":12345678901234567890,"total":1.10}'
TRANSCRIPT = [
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "look", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "1", "content": LONG_NUMBER},
    {"role": "assistant", "content": "A long reply.\n" * 200},
]


def opened(root, *arguments):
    return running(workspaces.command(*arguments, "--workspace", root))


@pytest.fixture
def in_the_background():
    """Started by a script with &, a program inherits that it ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("in_the_background")
def test_no_label_is_lost_from_the_first_key_to_the_calibration(tmp_path, monkeypatch):
    rows = workspaces.items(6, output=MARKUP, transcript=TRANSCRIPT, workspace={"notes.txt": "In the file."})
    root = workspaces.study(tmp_path / "workspace", rows=rows, labelled=False)
    files = {path: path.read_bytes() for path in root.rglob("*.ipynb")}
    # The user's own kernel, under the usual name, is one that cannot start.
    (tmp_path / "kernels/python3").mkdir(parents=True)
    (tmp_path / "kernels/python3/kernel.json").write_text('{"argv": ["absent"], "display_name": "Mine"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    given = {}

    def stored():
        return {task_id: (label, rationale) for task_id, label, rationale in answers(root)}

    with chromium() as browser:
        with opened(root, "label", "s", "--annotator", "a") as lab:
            assert browser.request.get(lab.url.split("/doc/")[0] + "/api/contents").status == 403
            tab = Tab(browser, lab.url)
            keys = tab.page.keyboard

            expect(tab["output"]).to_contain_text(MARKUP.replace("*", ""))
            assert tab.screen.locator("img, mjx-container").count() == 0
            keys.press("t")
            assert "".join(tab["result"].locator(".ek-text").inner_text().split()) == LONG_NUMBER
            expect(tab["file"].locator(".ek-text")).to_have_text("In the file.")
            keys.press("End")
            for element in (tab["output"], tab["question"], tab["pass"]):
                expect(element).to_be_in_viewport()

            given[tab.shown] = (0, RATIONALE)
            keys.type(f"r{RATIONALE}")
            for key in ["Escape", "Control+p", *"ddam"]:
                keys.press(key)
            tab.wait_for_next(None)
            tab.press("f")
            assert tab.page.locator(".jp-Cell").count() == 3

            given[tab.shown] = (1, "")
            with tab.moving_on():
                tab["pass"].click()
            tab.page.mouse.down(click_count=2)  # The second half of a slow double click.
            tab.page.mouse.up(click_count=2)
            keys.press("Space")

            given[tab.shown] = (1, "")
            with tab.moving_on():
                tab["pass"].dblclick(delay=30)

            revised = tab.shown
            with tab.moving_on():
                keys.down("p")
            keys.down("p")  # Held, it repeats.
            keys.up("p")
            tab.press("b")
            assert tab.shown == revised
            given[revised] = (0, "")
            tab.press("f")
            assert stored() == given

            given[tab.shown] = (1, "")
            kernel = kernel_of(lab)
            kernel.suspend()
            with tab.moving_on():
                keys.press("p")
                kernel.kill()
            expect(tab["status"]).to_have_text("Saved: pass.")
            assert stored() == given

            last = tab.shown
            tab.keys.type("rHalf a thought")
            with tab.moving_on():
                tab.page.reload()
            assert (tab.shown, tab["box"].input_value()) == (last, "Half a thought")
            tab.page.close()
            tab = Tab(browser, lab.url)
            expect(tab["count"]).to_contain_text("5 of 6 done")
            given[last] = (1, "")
            tab.press("p")
            expect(tab["end"]).to_contain_text("All done")
            tab.press("b")
            left_open, port = tab, urlsplit(lab.url).port
        assert stored() == given
        assert (lab.result["done"], lab.result["left"], lab.result["incomplete"]) == (6, 0, 6)

        gold = {task_id: bool(label) for task_id, (label, _) in given.items()}
        second = workspaces.labels(gold | {revised: True}, "b", rationale="Looks right.")
        workspaces.cli(root, "import", "s", workspaces.write_rows(tmp_path / "b.jsonl", second))
        with opened(root, "audit", "s", "--annotator", "b", "--port", port) as lab:
            tab = Tab(browser, lab.url)
            expect(left_open.page.locator("body")).to_contain_text("This page has ended")
            assert left_open.page.locator("script").count() == 0
            left_open.page.close()
            assert tab.shown == revised
            expect(tab["label"]).to_contain_text(["Fail labelled by a", "Pass labelled by bLooks right."])
            tab.page.keyboard.press("f")
            expect(tab["status"]).to_contain_text("Write why")
            tab.page.keyboard.type("a spotted a slip.")
            tab.press("Control+Enter")
            (server,) = lab.process.children()
            server.suspend()  # Even a frozen JupyterLab ends at Ctrl-C, and its kernel with it.
        assert answers(root, "b", resolutions=True) == [(revised, 0, "a spotted a slip.")]

    calibration = workspaces.calibrate(root, workspaces.verdicts(gold))
    assert (calibration.gold.kind, calibration.judges["judge"].agreement.k) == ("human", 6)
    assert files == {path: path.read_bytes() for path in root.rglob("*.ipynb")}
