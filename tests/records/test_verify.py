import json
import shutil

import pytest
import workspaces as w
from hypothesis import given
from hypothesis import strategies as st

import evalkit
from evalkit import BadInputError, DamagedEvidenceError
from evalkit._ledger import workspace_at
from evalkit._workspace import Workspace, lines


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = w.study(tmp_path_factory.mktemp("original"))
    w.calibrate(root)
    w.calibrate(root)
    w.pinned(w.suite(root))
    w.commit(root)
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def problems(root, since=None):
    return " ".join(evalkit.verify(since=since, workspace=root).problems)


@given(st.data())
def test_any_changed_byte_of_any_record_is_caught(original, data):
    file = data.draw(st.sampled_from(sorted(original.glob("reports/*/*"))))
    before = file.read_bytes()
    place, flip = data.draw(st.integers(0, len(before) - 1)), data.draw(st.integers(1, 255))
    try:
        file.write_bytes(before[:place] + bytes([before[place] ^ flip]) + before[place + 1 :])
        assert file.parent.name in problems(original)
    finally:
        file.write_bytes(before)


@given(st.lists(st.dictionaries(st.text(), st.text(st.characters()) | st.integers()), max_size=5), st.data())
def test_lines_survive_any_text_and_a_tear_loses_only_the_last(rows, data):
    stored = lines.encode(rows)
    assert list(lines.decode_trusted(stored)) == rows
    assert [line for _, line in lines.decode(stored.replace(b"\n", b"\r\n"), "f")] == rows
    torn = stored[: data.draw(st.integers(0, len(stored)))]
    kept = [line for _, line in lines.decode(torn, "f")]
    assert kept == rows[: len(kept)]
    assert len(kept) >= torn.count(b"\n")


def test_added_and_missing_files_are_caught(root):
    first, second = w.records(root, "calibration")
    (first / "report.html").write_text("graduated!")
    (second / "items.jsonl").unlink()
    (root / "reports/notes.txt").write_text("")
    done = w.cli(root, "verify")
    assert done.code == 1
    for words in ("report.html was added", "items.jsonl is missing", "notes.txt was added"):
        assert words in done.out


@pytest.mark.parametrize("kind", ["registration", "pack", "calibration", "publication", "run"])
def test_deleted_record_is_caught(root, kind):
    record = w.records(root, kind)[0]
    shutil.rmtree(record)
    assert f"{record.name}: this record is missing" in problems(root)


def test_renamed_record_is_caught(root):
    record = w.records(root, "baseline")[0]
    record.rename(record.with_name(record.name.replace("2", "1", 1)))
    assert "renamed" in problems(root)


def test_since_finds_the_loss_of_what_nothing_points_to(root):
    evalkit.import_labels("s", w.labels({"t000": True}, "a", rationale="r"), resolutions=True, workspace=root)
    assert problems(root, "HEAD") == ""
    w.commit(root)
    shutil.rmtree(w.records(root, "calibration")[1])
    shutil.rmtree(root / "labels/s/resolutions")
    assert problems(root) == ""
    assert "record.json was removed since HEAD" in problems(root, "HEAD")
    assert "resolutions/a.jsonl: 1 of the lines" in problems(root, "HEAD")


def test_since_works_for_a_workspace_below_the_top_of_its_repository(root):
    shutil.rmtree(root / ".git")
    w.commit(root.parent)
    shutil.rmtree(w.records(root, "baseline")[0])
    assert "removed since HEAD" in problems(root, "HEAD")


def test_workspace_is_read_as_a_commit_had_it_and_nothing_is_left(root):
    shutil.rmtree(root / ".git")
    (root / "checks.py").write_text("then")
    (root / ".gitattributes").write_text("protocols export-ignore\n")
    w.commit(root.parent)
    (root / "checks.py").write_text("now")
    w.suite(root, w.cases(5), pass_threshold=0.1)
    files = set(root.rglob("*"))
    with workspace_at(Workspace(root), "HEAD") as then:
        assert (then.root / "checks.py").read_text() == "then"
        assert evalkit.publish("q", w.cases(), workspace=then.root).unchanged
    assert (then.root.exists(), set(root.rglob("*"))) == (False, files)


@pytest.mark.parametrize("ref", ["no-such-branch", "--help", ""])
def test_unknown_commit_is_bad_input(root, ref):
    with pytest.raises(BadInputError, match="needs a commit"):
        problems(root, ref)


def test_order_and_line_ends_of_labels_do_not_count(root):
    for file in (root / "labels/s").glob("*.jsonl"):
        file.write_bytes(b"\r\n".join(file.read_bytes().splitlines()[::-1] * 2))
    assert problems(root, "HEAD") == ""
    assert not w.calibrate(root).judges["judge"].post_hoc


def test_clone_with_autocrlf_verifies_and_decides(original, tmp_path):
    w.git(tmp_path, "clone", "-c", "core.autocrlf=true", original, "clone")
    clone = tmp_path / "clone"
    assert b"\r\n" in (w.records(clone)[0] / "record.json").read_bytes()
    assert problems(clone, "HEAD") == ""
    assert evalkit.register("s", workspace=clone).unchanged
    assert evalkit.publish("q", w.cases(), workspace=clone).unchanged
    assert (w.calibrate(clone).outcome, w.gate(clone).verdict) == ("graduated", "pass")


def test_two_clones_that_each_add_labels_and_a_record_merge_without_loss(tmp_path):
    origin = w.study(tmp_path / "origin", labelled=False)
    w.commit(origin)
    rows = w.labels(w.truth())
    for name, share in (("one", rows[::2]), ("two", rows[1::2])):
        w.git(tmp_path, "clone", origin, name)
        evalkit.import_labels("s", share, workspace=tmp_path / name)
        assert w.calibrate(tmp_path / name).outcome == "void"
        w.commit(tmp_path / name)
    one = tmp_path / "one"
    w.git(one, "pull", "--no-rebase", "--no-edit", tmp_path / "two")
    assert problems(one, "HEAD^1") == problems(one, "HEAD^2") == ""
    assert evalkit.status(workspace=one).studies["s"].labels == {"a": 40, "b": 40}
    assert w.calibrate(one).outcome == "graduated"
    assert len(w.records(one, "calibration")) == 3


def test_newer_format_gets_a_clear_message(root):
    record = w.records(root, "baseline")[0]
    w.edit(record / "record.json", '"format": 1', '"format": 2')
    with pytest.raises(DamagedEvidenceError, match="Upgrade evalkit"):
        w.gate(root)
    w.edit(root / "labels/s/a.jsonl", '"format": 1', '"format": 2')
    with pytest.raises(DamagedEvidenceError, match="Upgrade evalkit"):
        w.calibrate(root)


def test_show_gives_what_the_command_gave(root):
    made = w.gate(root, w.outputs(wrong=range(9)))
    shown = w.cli(root, "show", made.id[-16:-8], "--json")
    assert (shown.code, shown.json) == (0, json.loads(json.dumps(made.to_dict())))
    assert w.cli(root, "show", "../protocols").code == 2
