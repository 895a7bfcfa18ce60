"""Users' text stays text, in a log and in a frame."""

import io
import os
import pty
import sys

import pandas as pd
import pytest

from evalkit import BadInputError, Estimate, notebook
from evalkit._rendering import blocks as b
from evalkit._rendering import plots, terminal
from evalkit._rendering.html import as_fragment
from evalkit._rendering.tables import as_frame, from_frame


@pytest.mark.parametrize(
    "text",
    [
        "::error::x",
        "  ::error::x",
        "a\n::error::x",
        "a\u2028::error::x",
        "word ::error::x " * 40,
        "a ##[error]x",
    ],
)
def test_no_text_becomes_a_command_to_a_ci_runner(capsys, text):
    terminal.show(
        [
            *(block(text) for block in (b.Banner, b.Heading, b.Text, b.Command)),
            b.Banner("headline", detail=text),
            b.Bullets([text]),
            b.Listing([], [[text, text]]),
            b.Folded(text, [b.Listing([text, text], [[text, text], ["", text]])]),
        ]
    )
    out = capsys.readouterr().out
    assert out.count("error") >= 12
    # GitHub's runner trims a line before it looks for "::", and takes "##[" from anywhere in it.
    assert [line for line in out.splitlines() if line.strip().startswith("::") or "##[" in line] == []


def test_progress_shows_on_a_terminal_and_not_in_a_log(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with open(theirs, "w") as screen:  # noqa: PTH123
        for stream in (screen, log := io.StringIO()):
            monkeypatch.setattr(sys, "stderr", stream)
            with terminal.progress("Making the report"):
                pass
        assert b"Making the report" in os.read(ours, 4096)
    os.close(ours)
    assert log.getvalue() == ""


def test_frame_shows_text_as_text_and_hides_it_from_mathjax():
    text = "<b>$5</b> and_$10"
    html = notebook.table(
        pd.DataFrame({"<i>": [text], "outcome": [text], "who": [text]}), by="who"
    )._repr_html_()
    assert html.count("&lt;b&gt;$5&lt;/b&gt; and_$10") == 3
    assert ("<b>" in html, "<i>" in html, "mathjax_ignore" in html) == (False, False, True)


def test_estimates_survive_a_frame_and_are_not_rounded_across_their_threshold():
    rows = [
        {"alpha": Estimate(value=0.69996, low=0.5, high=0.8, n=9), "alpha.threshold": 0.7},
        {
            "alpha": Estimate(value=None, low=None, high=None, n=2, reason="one class"),
            "alpha.threshold": None,
        },
        {"alpha": Estimate(value=0.5, low=0.15, high=0.85, n=4, k=2), "alpha.threshold": None},
    ]
    rows.insert(0, {"alpha": None, "alpha.threshold": None})
    frame = as_frame(rows)
    assert (frame["alpha.low"].min(), from_frame(frame)) == (0.15, rows)
    html = notebook.table(frame)._repr_html_()
    for shown in ("0.69996 [0.500, 0.800]", "undefined: one class", "50.0% [15.0%, 85.0%], 2 of 4"):
        assert shown in html


def test_long_frame_says_how_much_is_left_out():
    html = notebook.table(pd.DataFrame({"size": range(1000)}), show=10)._repr_html_()
    assert ("990 more" in html, "the first 200 of 990 rows." in html, html.count("<td")) == (True, True, 210)


def test_splitting_by_an_absent_column_names_it():
    with pytest.raises(BadInputError, match="no column jugde"):
        notebook.table(pd.DataFrame({"judge": ["a"]}), by="jugde")


@pytest.mark.parametrize("pattern", ["{} " + "x" * 99, "x" * 99 + " {}", "x" * 70 + " {} " + "y" * 70])
def test_long_names_keep_the_part_that_tells_them_apart(pattern):
    short = plots.labels([pattern.format(f"<{n}>") for n in range(30)], 40)
    assert [n for n, name in enumerate(short) if f"<{n}>" not in name or len(name) > 42] == []


def test_a_command_in_backticks_is_code_and_stays_escaped():
    html = as_fragment([b.Text("Run `evalkit show <b>`, not `a <i> b`.")])
    assert "Run <code>evalkit show &lt;b&gt;</code>, not `a &lt;i&gt; b`." in html
