"""A report in Chromium: on a phone, in the dark and on paper, with long names and thirty families."""

import pytest
import workspaces as w
from labelling.browser import CHROMIUM, chromium

import evalkit
from evalkit import notebook
from evalkit._runner.page import page

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]

FAMILY = "questions_about_refunds_returns_and_exchanges_in_the_european_market_{:02}"
JUDGE = "a-judge-with-a-very-long-name-from-its-provider-2026-01"
# In CSS pixels, within the margins.
A4_WIDTH, A4_HEIGHT = 688, 1016
HIDDEN_TO_THE_RIGHT = """[document.documentElement, ...document.querySelectorAll('.scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 60))"""
FOLDED_CELLS = "[...document.querySelectorAll('details td')].map(td => td.checkVisibility())"
NOTES = "[...document.querySelectorAll('summary')].map(s => getComputedStyle(s, '::after').content)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root, gold = tmp_path_factory.mktemp("pages"), w.truth(120)
    rows = [row | {"family": FAMILY.format(i // 4)} for i, row in enumerate(w.items(120))]
    w.study(
        root,
        rows=rows,
        gold=gold,
        judges=f'["{JUDGE}"]',
        judges_toml=w.JUDGES.replace("[judge]", f"[{JUDGE}]"),
    )
    w.pinned(w.suite(root, [case | {"family": FAMILY.format(i % 30)} for i, case in enumerate(w.cases())]))
    shown = [
        (
            w.calibrate(root, w.verdicts(gold, JUDGE, list(gold)[::5])),
            ["verdict", "checks", "families", "misses", "provenance"],
        ),
        (w.gate(root, w.outputs(wrong=range(60))), ["verdict", "cases", "families"]),
    ]
    w.gate(root, subject=JUDGE, revision="0123456789" * 4)
    shown.append((evalkit.scorecard(workspace=root), ["latest", "trends"]))
    body = "".join(notebook.section(result, name)._repr_html_() for result, names in shown for name in names)
    ceiling = notebook.frame(shown[0][0], "ceiling").head(1)
    body += notebook.table(ceiling)._repr_html_()
    with chromium() as browser:
        tab = browser.new_page()
        tab.set_content(page("Report", body).decode())
        yield tab


def look(tab, width, media="screen", color_scheme="light"):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.emulate_media(media=media, color_scheme=color_scheme)
    tab.evaluate(
        "open => document.querySelectorAll('details').forEach(d => d.open = open)", media == "screen"
    )


def test_first_screen_has_the_verdict_the_reason_the_labels_and_a_command(report):
    look(report, 1280)
    for selector, words in {
        ".banner": "did not graduate",
        "li": "agreement is 80.0% (needs 85%)",
        "table": "People labelled 120 items",
        "pre": "evalkit pack s POOL",
    }.items():
        box = (first := report.locator(selector).first).bounding_box()
        assert (words in first.inner_text(), box["y"] + box["height"] < 800) == (True, True)


def test_on_a_phone_nothing_is_cut_off_and_plots_can_be_read(report):
    look(report, 390)
    assert report.evaluate(HIDDEN_TO_THE_RIGHT) == []
    # A plot's text is 10 points, or 13.3 pixels, at its natural size.
    assert min(report.evaluate("[...document.images].map(i => 13.3 * i.width / i.naturalWidth)")) >= 9


def test_on_paper_tables_and_plots_fit_and_a_folded_part_says_that_it_is_left_out(report):
    look(report, A4_WIDTH, "print", "dark")
    assert report.evaluate(HIDDEN_TO_THE_RIGHT) == []
    assert max(report.evaluate("[...document.images].map(i => i.height)")) < A4_HEIGHT
    assert {*report.evaluate(FOLDED_CELLS)} == {False}
    assert all("not printed" in note for note in report.evaluate(NOTES))
    report.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert ({*report.evaluate(FOLDED_CELLS)}, {*report.evaluate(NOTES)}) == ({True}, {"none"})
    assert report.evaluate(HIDDEN_TO_THE_RIGHT) == []
    assert report.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_on_a_dark_desktop_tables_fit_and_the_page_and_its_plots_are_dark(report):
    look(report, 1280, color_scheme="dark")
    assert report.evaluate(HIDDEN_TO_THE_RIGHT) == []
    assert report.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 20, 20)"
    assert "invert" in report.evaluate("getComputedStyle(document.images[0]).filter")
