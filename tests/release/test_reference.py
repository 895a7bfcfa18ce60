"""Every public name is documented, its examples run, and so does the tour."""

import doctest
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import evalkit
from docs import reference
from evalkit._cli.commands import COMMANDS, application

CHECKOUT = Path(__file__).parents[2]
PUBLIC = reference.public()


def test_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run `make reference`."


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_has_its_sections(name):
    value = PUBLIC[name]
    sections = reference.sections(value)
    assert sections[""]
    assert ">>>" in sections.get("Examples", "")
    if inspect.isfunction(value):
        signature, listed = inspect.signature(value), reference.entries(sections.get("Parameters", ""))
        described = {
            one.lstrip("*") for head, text in listed if text for one in head.split(" :")[0].split(", ")
        }
        assert described == set(signature.parameters)
        assert "Returns" in sections or signature.return_annotation in (None, "None")
    elif not issubclass(value, Exception):
        assert sections.keys() & {"Attributes", "Parameters"}


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_run(name, tmp_path, monkeypatch):
    for folder in ("example", "labels", "notebooks", "protocols", "reports"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name, globs={"evalkit": evalkit}):
        runner.run(examples)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    # These two wait for a person.
    assert runner.tries or name in ("evalkit.label", "evalkit.audit")
    assert not runner.failures


def test_every_argument_and_flag_has_help():
    commands = typer.main.get_command(application(*COMMANDS)).commands
    bare = [
        f"{name} {parameter.opts[0]}"
        for name, command in commands.items()
        for parameter in command.params
        if not (parameter.help or "").partition("[default")[0].replace("Repeatable.", "").strip()
    ]
    assert bare == []


def test_tour_runs_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    tour = shutil.copy(CHECKOUT / "notebooks/tour.ipynb", tmp_path)
    nbval = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", tour]
    done = subprocess.run(nbval, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
