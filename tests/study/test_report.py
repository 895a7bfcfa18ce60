"""The notebook and the page."""

import getpass
import json
import re
import shutil
import socket
from html.parser import HTMLParser
from pathlib import Path

import pytest
import workspaces as w

import evalkit
from evalkit._rendering.html import as_fragment
from evalkit._study.views import evidence as calibration_evidence

HOSTILE = "<script>alert(1)</script><img src=//x onerror=alert(2)> $5 and $10 [a](b) |"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href", "onerror")]

    def handle_data(self, data):
        self.text += data


def add_cell(root, source):
    path = root / "notebooks/calibrate.ipynb"
    notebook = json.loads(path.read_bytes())
    notebook["cells"].insert(2, {"cell_type": "code", "metadata": {}, "source": source})
    path.write_text(json.dumps(notebook))


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """Hostile text everywhere, a decoy kernelspec, a name like a number, and a notebook edited too late."""
    root = tmp_path_factory.mktemp("report") / "étude un"
    rows = w.items(family=HOSTILE, stratum=HOSTILE)
    rows[0] |= {"task_id": HOSTILE, "output": HOSTILE}
    gold = {row["task_id"]: label for row, label in zip(rows, w.truth().values(), strict=True)}
    evalkit.init(root)
    add_cell(root, "import sys, warnings; warnings.warn(sys.prefix); print('REGISTERED CELL')")
    w.study(root, "007", rows=rows, gold=gold, keys=f"limitations = [{json.dumps(HOSTILE)}]")
    add_cell(root, "print('LATE CELL')")
    decoy = root.parent / "kernels" / "python3"
    decoy.mkdir(parents=True)
    (decoy / "kernel.json").write_text(
        json.dumps({"argv": ["no-such-python"], "display_name": "x", "language": "python"})
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(root.parent))
        patch.setenv("MPLBACKEND", "agg")
        result = w.calibrate(root, w.verdicts(gold, wrong=[HOSTILE]), "007", notebook=True)
    return root, result


def test_report_is_one_page_without_code_script_or_network(reported):
    root, result = reported
    page = Page((root / result.report).read_text(encoding="utf-8"))
    assert not page.tags & {"script", "link", "iframe", "a"}
    assert [address[:11] for address in page.addresses] == ["data:image/"]
    assert page.text.count(HOSTILE) >= 5
    assert "notebook.section" not in page.text
    for words in (
        result.id,
        result.provenance.protocol_sha256,
        "statsmodels",
        "Verbosity bias",
        "Judge passes",
    ):
        assert words in page.text


def test_the_registered_notebook_runs_and_records_once(reported):
    root, result = reported
    page = (root / result.report).read_text(encoding="utf-8")
    assert "REGISTERED CELL" in page
    assert "LATE CELL" not in page
    assert [folder.name for folder in w.records(root, "calibration")] == [result.id]


def test_record_names_no_path_host_or_login(reported):
    root, _ = reported
    for marker in (
        root.parent.name,
        "site-packages",
        ".venv",
        f'"{socket.gethostname()}"',
        f"/{getpass.getuser()}/",
    ):
        assert w.files_holding(marker, root / "reports") == []


@pytest.mark.parametrize("name", ["report.html", "report.ipynb", "rendering.json"])
def test_rendering_is_sealed(reported, tmp_path, name):
    root, result = reported
    shutil.copytree(root, tmp_path, dirs_exist_ok=True)
    assert evalkit.verify(workspace=tmp_path).ok
    w.edit(tmp_path / "reports" / result.id / name, " ", "\t")
    assert name in evalkit.verify(workspace=tmp_path).problems[0]


def test_without_the_notebook_the_verdict_is_the_same(reported, tmp_path):
    root, result = reported
    shutil.copytree(root, tmp_path, dirs_exist_ok=True)
    again = w.calibrate(tmp_path, [], "007")
    assert (again.judges, again.gold, again.report) == (result.judges, result.gold, None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        # No error output reaches the runner, as when it is captured or comes too late.
        ("get_ipython().showtraceback = lambda *a, **k: None\n1 / 0", "ZeroDivisionError: division by zero"),
        ("import sys; sys.exit(0)", "SystemExit"),
    ],
)
def test_broken_notebook_exits_3_and_keeps_the_verdict(tmp_path, source, cause):
    evalkit.init(tmp_path)
    add_cell(tmp_path, source)
    w.study(tmp_path)
    done = w.cli(
        tmp_path, "calibrate", "s", "--verdicts", w.write_rows(tmp_path / "v.jsonl", w.verdicts(w.truth()))
    )
    (record,) = w.records(tmp_path, "calibration")
    assert done.code == 3
    assert record.name in done.err
    assert cause in done.err
    assert evalkit.show(record.name, workspace=tmp_path).report is None
    assert evalkit.verify(workspace=tmp_path).ok


def test_void_and_stopped_reports_show_no_statistics_of_a_judge(tmp_path):
    w.study(tmp_path, keys='verifier = "check"')
    at_odds = w.verdicts(w.truth(), "check", wrong=list(w.truth())[:9])
    for given, words in ((None, "is void"), (at_odds, "the labels and the verifier disagree")):
        result = w.calibrate(tmp_path, given)
        text = Page(
            "".join(as_fragment(part(result)) for part in calibration_evidence.SECTIONS.values())
        ).text
        assert words in text
        assert "sensitivity 1" not in text


def test_findings_in_markdown_keep_text_as_text(tmp_path):
    from markdown_it import MarkdownIt

    name = json.dumps(HOSTILE)
    w.study(tmp_path, judges=f"[{name}]", judges_toml=w.JUDGES.replace("[judge]", f"[{name}]"))
    w.calibrate(tmp_path, [])
    w.calibrate(tmp_path, w.verdicts(w.truth(), HOSTILE))
    page = Page(
        MarkdownIt("commonmark").enable("table").render(w.cli(tmp_path, "findings", "--markdown").out)
    )
    assert "table" in page.tags
    assert not page.tags & {"script", "img", "a"}
    assert page.text.count(HOSTILE) == 2
    assert list(evalkit.findings(workspace=tmp_path).to_frame()["outcome"]) == ["void", "graduated"]


def test_report_opens_with_the_verdict_a_command_and_the_picture_and_ends_with_what_to_do(reported):
    root, result = reported
    page = (root / result.report).read_text(encoding="utf-8").partition("<main>")[2]
    order = ["graduated, and may", "People labelled 40 items", "<pre>evalkit publish", "<img", "<h2>"]
    assert sorted(order, key=page.index) == order
    assert page.rpartition("<h2>")[2].startswith("What next")
    assert "pool" not in page


def test_notebook_of_the_first_release_still_finds_its_sections(reported):
    _, result = reported
    (registered,) = (
        Path(__file__).parents[1].glob("release/format-1/reports/*-registration-*/calibrate.ipynb")
    )
    sources = [cell["source"] for cell in json.loads(registered.read_bytes())["cells"]]
    names = re.findall(r'section\(result, "(\w+)"\)', "".join(sources))
    assert len(names) == 8
    for name in names:
        assert Page(evalkit.notebook.section(result, name)._repr_html_()).tags & {"table", "li"}
