"""What a gate tells others: its report, JUnit, a summary and a webhook. Users' text stays text."""

import json
import shlex
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree

import pytest
import workspaces as w
from markdown_it import MarkdownIt

import evalkit
from evalkit import BrokenRunError
from evalkit._suite.views.tables import TABLES

HOSTILE = [
    "<script>alert(1)</script>",
    "a|b ![x](http://127.0.0.1/x) *c*",
    "$5 and $10 ]]> &amp;",
    "bell\x07",
]


@pytest.fixture
def hostile(root):
    rows = [{"case_id": text, "expected": "right", "family": text} for text in HOSTILE]
    w.suite(root, rows)
    w.pinned(root, [{"case_id": text, "output": "right"} for text in HOSTILE], subject="<b>agent</b>")
    given = [{"case_id": text, "output": "wrong"} for text in HOSTILE[1:]]
    return lambda **options: w.gate(root, given, subject="<b>agent</b>", **options)


def test_report_opens_with_the_verdict_and_keeps_text_as_text(root, hostile):
    page = (root / hostile(notebook=True).report).read_text(encoding="utf-8")
    order = [
        "The gate failed",
        "scoring_errors",
        "What next",
        "Pass rate</h2>",
        "Broke: 4",
        "By family",
        "provenance",
    ]
    places = [page.index(text, page.index("<main")) for text in order]
    assert places == sorted(places)
    assert "<script" not in page
    assert "<b>agent" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "$5 and $10" in page


def test_junit_is_well_formed_and_counts_each_case(root, hostile):
    hostile(junit=root / "new folder/junit.xml")
    (suite,) = ElementTree.parse(root / "new folder/junit.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["5", "4", "1"]
    assert [test.get("name") for test in suite][:4] == ["verdict", *HOSTILE[:3]]


def test_summary_is_appended_and_holds_no_markup_of_a_users(root, hostile):
    (root / "summary.md").write_text("An earlier step.\n\n")
    hostile(summary=root / "summary.md")
    tokens = MarkdownIt().enable("table").parse((root / "summary.md").read_text(encoding="utf-8"))
    inline = [token.children for token in tokens if token.type == "inline"]
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[0] == "An earlier step."
    assert set(HOSTILE[:3]) <= set(texts)
    assert not {child.type for children in inline for child in children} & {"html_inline", "image", "em_open"}


def test_file_that_cannot_be_written_is_found_before_anything_is_recorded(root):
    file = w.write_rows(w.suite(root) / "outputs.jsonl", w.outputs())
    assert w.cli(root, "gate", "q", file, "--subject", "agent", "--junit", root).code == 2
    assert not w.records(root, "gate")


def test_summary_and_junit_are_written_though_the_notebook_fails(root, monkeypatch):
    def fail(record):
        raise BrokenRunError("A cell failed.")

    monkeypatch.setattr("evalkit._suite.gating.gate.renderer", lambda *arguments: fail)
    with pytest.raises(BrokenRunError):
        w.gate(w.suite(root), notebook=True, junit=root / "junit.xml", summary=root / "summary.md")
    (record,) = w.records(root, "gate")
    assert all(record.name[-16:] in (root / name).read_text() for name in ("junit.xml", "summary.md"))


def test_failed_gate_says_what_was_expected_and_ends_with_commands_that_work(root):
    w.pinned(w.suite(root))
    file = w.write_rows(root / "OUTPUTS", w.outputs(wrong=range(3)))
    done = w.cli(
        root, "gate", "q", file, "--subject", "agent", "--explain", "--no-notebook", "--summary", "s.md"
    )
    assert (
        'case c002: fail: failed its scorer (exact: expected to be exactly "right 2", got "wrong 2")'
        in done.err
    )
    (line,) = (line for line in (root / "s.md").read_text().splitlines() if "c002" in line)
    assert all(text in line for text in ("task 2", "exact", "right 2"))
    commands = [
        shlex.split(line.replace("KEY", shlex.quote(str(w.admin_key(root)))) if "KEY" in line else line)[1:]
        for line in done.out.splitlines()
        if line.startswith("  evalkit")
    ]
    assert [(words[0], w.cli(root, *words).code) for words in commands] == [
        ("run", 0),
        ("baseline", 0),
        ("override", 0),
    ]


def test_largest_falls_are_listed_when_nothing_broke(root):
    (root / "graded.py").write_text(
        "import evalkit\nscore = lambda case, output: evalkit.Score(float(output), True)"
    )
    w.suite(root, w.cases(3), scorer="graded:score")
    w.pinned(root, [row | {"output": "0.7"} for row in w.outputs(3)])
    gate = w.gate(
        root, [row | {"output": text} for row, text in zip(w.outputs(3), ("0.6", "0.4", "0.7"), strict=True)]
    )
    assert [(row["case_id"], row["score"]) for row in TABLES["falls"](gate)] == [("c001", 0.4), ("c000", 0.6)]
    assert "broke" not in gate.explanations["regression"]


def test_worst_of_thirty_families_comes_first(root):
    w.suite(root, [row | {"family": f"family {i % 30:02}"} for i, row in enumerate(w.cases(60))])
    assert TABLES["families"](w.gate(root, w.outputs(60, wrong=[29, 59])))[0]["family"] == "family 29"


@contextmanager
def webhook(monkeypatch, status):
    """A listener that answers with `status`, or with None keeps the caller waiting."""
    posts, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posts.append((self.headers["Content-Type"], json.loads(body)))
            if status is None:
                over.wait()
            else:
                self.send_response(status)
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EVALKIT_WEBHOOK", f"http://127.0.0.1:{server.server_port}/hook-secret")
        yield posts
        over.set()
        server.shutdown()


def test_regression_and_nothing_else_is_posted_as_a_cloud_event(root, monkeypatch):
    w.pinned(w.suite(root))
    with webhook(monkeypatch, 202) as posts:
        assert w.gate(root).webhook is None
        gate = w.gate(root, w.outputs(wrong=range(5)))
    ((content_type, event),) = posts
    assert (content_type, gate.webhook.delivered) == ("application/cloudevents+json", True)
    assert (event["specversion"], event["type"], event["id"]) == ("1.0", "finding.reported", gate.id)
    assert (event["data"]["kind"], len(event["data"]["baseline"]["broke"])) == ("eval_regression", 5)


@pytest.mark.parametrize("status", [500, None])
def test_failed_delivery_is_declared_and_changes_no_verdict(root, monkeypatch, status):
    w.pinned(w.suite(root))
    file = w.write_rows(root / "outputs.jsonl", w.outputs(wrong=range(5)))
    with webhook(monkeypatch, status):
        done = w.cli(root, "gate", "q", file, "--subject", "agent", "--no-notebook")
    assert (done.code, "NOT delivered" in done.out) == (1, True)
    assert "hook-secret" not in done.out + done.err


def test_report_is_not_written_over_the_outputs(root):
    outputs = w.write_rows(w.suite(root) / "outputs.jsonl", w.outputs())
    with pytest.raises(evalkit.BadInputError, match="also this command's input"):
        w.gate(root, outputs, junit=outputs)
    assert len(outputs.read_text().splitlines()) == 100
