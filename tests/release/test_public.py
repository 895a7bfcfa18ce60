"""What programs rely on. public.txt only gains lines, and every line in it must still hold.

Running this file appends what is new.
"""

import inspect
import re
import shutil
import typing
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import MagicMock

import pytest
import typer
from pydantic import BaseModel

import evalkit
from evalkit._cli.commands import COMMANDS, application
from evalkit._server import _load_jupyter_server_extension
from evalkit.notebook import _SECTIONS, _TABLES

PINNED = Path(__file__).with_name("public.txt")


def signature(function):
    found = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    return str(inspect.Signature(bare))


def json_fields(annotation, path, public):
    """The fields at each path into a result. A private class's name is nothing that a program can use."""
    for inner in typing.get_args(annotation):
        yield from json_fields(inner, path, public)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if "." in path and annotation in public:
            return
        fields = {name: one.annotation for name, one in annotation.model_fields.items() if not one.exclude}
        fields |= {name: field.return_type for name, field in annotation.model_computed_fields.items()}
        yield from ((f"JSON of {path}", name) for name in fields)
        for name, inner in fields.items():
            yield from json_fields(inner, f"{path}.{name}", public)


def frames(root):
    """Each frame that the workspace gives, by name."""
    results = [evalkit.show(folder.name, workspace=root) for folder in sorted(root.glob("reports/*"))]
    results += [command(workspace=root) for command in (evalkit.status, evalkit.findings, evalkit.results)]
    results += [evalkit.scorecard(workspace=root), evalkit.plan(sizes=[16])]
    ratings = [{"id": n, "a": n % 2, "b": n % 3 % 2, "gpt": n % 2} for n in range(9)]
    for result in [*results, evalkit.agree(ratings, people="a,b")]:
        kind = type(result).__name__
        if hasattr(result, "to_frame"):
            yield f"{kind}.to_frame()", result.to_frame()
        for name in _TABLES.get(type(result), ()):
            yield f"{kind} {name}", evalkit.notebook.frame(result, name)
        for name in {"Calibration": ["items"], "Run": ["rows"], "Gate": ["rows"]}.get(kind, ()):
            yield f"{kind}.{name}", getattr(result, name)
    study = evalkit.study("s", workspace=root)
    for name in (name for name in dir(study) if not name.startswith("_")):
        yield f"study.{name}", getattr(study, name)


def surface():
    models = {}
    for module in (evalkit, evalkit.stats, evalkit.scorers, evalkit.judges, evalkit.plots, evalkit.notebook):
        for name in module.__all__:
            value = getattr(module, name)
            if isinstance(value, type) and issubclass(value, BaseModel):
                models[value] = name
            shown = inspect.isfunction(value) or hasattr(value, "__dataclass_fields__")
            yield f"{module.__name__}.{name}{signature(value) if shown else ''}"
    for name, command in typer.main.get_command(application(*COMMANDS)).commands.items():
        yield " ".join(["$ evalkit", name, *(parameter.opts[0] for parameter in command.params)])
    server = MagicMock(web_app=MagicMock(settings={"base_url": "/"}))
    _load_jupyter_server_extension(server)
    for route, handler in server.web_app.add_handlers.call_args.args[1]:
        yield f"route {route}: {' '.join(method for method in ('get', 'post') if method in vars(handler))}"
    for result, sections in _SECTIONS.items():
        yield f"sections of {result.__name__}: {' '.join(sections)}"
    found = {pair for model, name in models.items() for pair in json_fields(model, name, models)}
    for fixture in PINNED.parent.glob("format-*/"):
        with TemporaryDirectory() as folder:
            for name, frame in frames(shutil.copytree(fixture, Path(folder, "copy"))):
                found |= {(f"frame {name}", column) for column in ["", *frame]}
    for about, names in groupby(sorted(found), key=lambda pair: pair[0]):
        yield f"{about}: {' '.join(name for _, name in names if name)}".strip()


def parts(line):
    """What a line is about, the arguments whose place counts, and its other arguments, flags or fields."""
    if line.startswith("$"):
        _, _, name, *words = line.split()
        return f"$ {name}", [w for w in words if w[0] != "-"], {w for w in words if w[0] == "-"}
    if line.startswith("evalkit."):
        name, _, arguments = line.removesuffix(")").partition("(")
        placed, _, named = (re.findall(r"(?:[^, (]|\(.*?\))+", part) for part in arguments.partition("*"))
        return name, placed, set(named)
    about, _, names = line.partition(":")
    return about, [], set(names.split())


def holds(pinned, now):
    """A function may gain optional arguments, a command flags, and anything else names."""
    (_, placed, named), (about, placed_now, named_now) = parts(pinned), parts(now)
    gained = {*placed_now[len(placed) :], *(named_now - named)} if about.startswith("evalkit.") else ()
    kept = named_now | {name.partition("=")[0] for name in named_now}  # A needed one may gain a default.
    return placed_now[: len(placed)] == placed and named <= kept and all("=" in new for new in gained)


@pytest.mark.parametrize(
    ("now", "held"),
    [
        ("(a, *, b=1, c=(2, 3))", True),
        ("(a, *, b=2)", False),
        ("(a, *, b=1, c)", False),
        ("(*, a, b=1)", False),
    ],
)
def test_only_a_gain_keeps_a_line(now, held):
    assert holds("evalkit.f(a, *, b=1)", f"evalkit.f{now}") is held


def test_every_pinned_line_still_holds_and_everything_public_is_pinned():
    now, pinned = (
        {parts(line)[0]: line for line in surface()},
        PINNED.read_text(encoding="utf-8").splitlines(),
    )
    assert [
        line for line in pinned if parts(line)[0] not in now or not holds(line, now[parts(line)[0]])
    ] == []
    assert [line for line in now.values() if line not in pinned] == []


if __name__ == "__main__":
    known = PINNED.read_text(encoding="utf-8").splitlines()
    with PINNED.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in dict.fromkeys(surface()) if line not in known)
