"""What programs rely on. public.txt may gain names and optional arguments, and lose nothing."""

import inspect
import typing
from pathlib import Path

import typer
from pydantic import BaseModel

import evalkit
from evalkit._cli.commands import COMMANDS, application
from evalkit._overview.show import KINDS
from evalkit.notebook import _SECTIONS


def signature(function):
    found = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    return str(inspect.Signature(bare))


def json_fields(annotation, models):
    """Collect the fields of every model that a result can hold."""
    for inner in typing.get_args(annotation):
        json_fields(inner, models)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in models:
        fields = {
            name: field.annotation for name, field in annotation.model_fields.items() if not field.exclude
        }
        fields |= {name: field.return_type for name, field in annotation.model_computed_fields.items()}
        models[annotation] = sorted(fields)
        for inner in fields.values():
            json_fields(inner, models)


def surface():
    models = {}
    for module in (evalkit, evalkit.stats, evalkit.notebook):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value):
                json_fields(inspect.signature(value).return_annotation, models)
            shown = inspect.isfunction(value) or hasattr(value, "__dataclass_fields__")
            yield f"{module.__name__}.{name}{signature(value) if shown else ''}"
    for name, command in typer.main.get_command(application(*COMMANDS)).commands.items():
        yield " ".join(["$ evalkit", name, *(parameter.opts[0] for parameter in command.params)])
    for result, sections in _SECTIONS.items():
        yield f"sections of {result.__name__}: {' '.join(sections)}"
    for model in KINDS.values():
        json_fields(model, models)
    yield from sorted(f"JSON of {model.__name__}: {' '.join(fields)}" for model, fields in models.items())


def test_public_names_signatures_flags_and_fields_are_as_pinned():
    assert list(surface()) == Path(__file__).with_name("public.txt").read_text(encoding="utf-8").splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
