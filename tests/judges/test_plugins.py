"""A plug-in is the source in the workspace at hand, as it is now."""

import os
import sys

import pytest

from evalkit._workspace.plugins import PluginError, load, source_sha256


def write(folder, **modules):
    for name, text in modules.items():
        path = folder / f"{name.replace('_in_', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        os.utime(path, (0, 0))  # So that bytecode would look fresh.
    return folder


def test_two_workspaces_in_one_process_each_get_their_own(tmp_path, monkeypatch):
    one = write(tmp_path / "one", checks="def ok(): return 1")
    two = write(tmp_path / "two", checks="def ok(): return 2")
    monkeypatch.syspath_prepend(one)
    assert [load("checks:ok", folder).function() for folder in (one, two, one)] == [1, 2, 1]


def test_a_workspace_without_the_module_does_not_borrow_it(tmp_path):
    load("checks:ok", write(tmp_path / "one", checks="def ok(): return 1"))
    with pytest.raises(PluginError, match="No module named 'checks'"):
        load("checks:ok", tmp_path)


@pytest.mark.parametrize(
    ("name", "modules", "neighbour"),
    [
        ("checks:ok", {"checks": "from limits import N\ndef ok(): return N"}, "limits"),
        ("checks:ok", {"checks": "def ok():\n import limits\n return limits.N"}, "limits"),
        ("checks:ok", {"checks": "from own import limits\ndef ok(): return limits.N"}, "own_in_limits"),
        ("own:ok", {"own_in___init__": "from .limits import N\ndef ok(): return N"}, "own_in_limits"),
        ("own.a:ok", {"own_in_a": "from . import limits\ndef ok(): return limits.N"}, "own_in_limits"),
    ],
)
def test_an_edit_to_a_neighbour_is_run_and_changes_the_hash(tmp_path, name, modules, neighbour):
    before = load(name, write(tmp_path, **modules, **{neighbour: "N = 1"}))
    assert before.function() == 1
    after = load(name, write(tmp_path, **{neighbour: "N = 2"}))
    assert after.function() == 2
    assert before.source_sha256 != after.source_sha256 == source_sha256(name, tmp_path)


def test_a_package_that_the_program_had_imported_stays_whole(tmp_path, monkeypatch):
    write(tmp_path, app_in___init__="", app_in_checks="def ok(): return 1", app_in_other="N = 1")
    monkeypatch.syspath_prepend(tmp_path)
    before = __import__("app", fromlist=["checks", "other"])
    write(tmp_path, app_in_checks="def ok(): return 2")
    assert load("app.checks:ok", tmp_path).function() == 2
    assert (before.checks.ok(), __import__("app.other").other.N) == (1, 1)


@pytest.mark.parametrize("deleted", ["checks", "limits"])
def test_a_module_that_was_deleted_is_gone(tmp_path, deleted):
    load("checks:ok", write(tmp_path, checks="from limits import ok", limits="def ok(): pass"))
    (tmp_path / f"{deleted}.py").unlink()
    with pytest.raises(PluginError, match=f"No module named '{deleted}'"):
        load("checks:ok", tmp_path)


def test_an_unchanged_module_is_run_once(tmp_path):
    write(tmp_path, checks="def ok(): pass", others="def ok(): pass")
    first = load("checks:ok", tmp_path)
    load("others:ok", tmp_path)
    assert load("checks:ok", tmp_path) == first


def test_the_hash_runs_nothing_and_ignores_the_place_and_the_line_ends(tmp_path):
    unix = write(tmp_path / "unix", checks="raise SystemExit\n", unrelated="")
    windows = write(tmp_path / "windows", checks="\ufeffraise SystemExit\r\n")
    assert source_sha256("checks:ok", unix) == source_sha256("checks:ok", windows)


def test_an_installed_module_is_not_shadowed(tmp_path):
    plugin = load("json:dumps", write(tmp_path, json="dumps = None"))
    assert plugin.function is sys.modules["json"].dumps
    assert plugin.source_sha256 != load("textwrap:fill", tmp_path).source_sha256


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def ok(:", r"SyntaxError.*checks.py, line 1"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import absent_module", "absent_module"),
        ("other = 1", "no attribute 'ok'"),
        ("ok = 1", "is not a function"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_names_the_cause(tmp_path, text, cause):
    with pytest.raises(PluginError, match=cause):
        load("checks:ok", write(tmp_path, checks=text))
