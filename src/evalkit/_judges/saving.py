"""Adding a judge to judges.toml. Nothing that is there already is changed."""

import builtins
import inspect
import json
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from symtable import SymbolTable, symtable
from typing import Any

from evalkit._judges.settings import JudgeSettings, load_judges
from evalkit._readers.cells import readings
from evalkit._readers.files import decode
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Workspace, checked_name
from evalkit._workspace.files import drafted, move
from evalkit._workspace.lines import contents


def save_judge(
    workspace: Workspace, name: str, keys: dict[str, Any], function: Callable[..., Any] | None
) -> None:
    """A `function` gets a module of its own, so that later edits of others leave its identity alone."""
    files: dict[Path, str] = {}
    with workspace.lock("judges"):
        other, taken = load_judges(workspace.judges).get(checked_name("a judge", name)), False
        if function:
            module = workspace.root / ("judge_" + re.sub(r"\W", "_", name) + ".py")
            files[module] = _source(function)
            keys = keys | {"function": f"{module.stem}:{function.__name__}"}
            taken = module.exists() and module.read_text(encoding="utf-8") != files[module]
        if taken or (other and other.model_dump() != JudgeSettings(**keys).model_dump()):
            raise BadInputError(
                f'There is another judge "{name}" already, and saving never replaces a judge. Choose a new '
                "name. Nothing was saved."
            )
        if not other:
            lines = [f"[{as_toml(name)}]", *(f"{key} = {as_toml(value)}" for key, value in keys.items())]
            before = decode(contents(workspace.judges), workspace.judges.name).rstrip()
            files[workspace.judges] = "\n".join([before, "", *lines, ""]).lstrip()
        for path, text in files.items():
            with drafted(text.encode(), workspace.scratch()) as draft:
                move(draft, path)


def _source(function: Callable[..., Any]) -> str:
    way_out = 'put the function in a module, and give function="module:name".'
    if not inspect.isfunction(function) or not function.__name__.isidentifier():
        raise BadInputError(f"A lambda or a callable object cannot be saved. Write it with def, or {way_out}")
    try:
        source = textwrap.dedent(inspect.getsource(function))
    except OSError:
        raise BadInputError(
            f"This function cannot be saved, as Python kept no source of it. So {way_out}"
        ) from None
    own = {function.__name__, *(vars(builtins).keys() - function.__globals__.keys())}
    used = _globals(symtable(source, "judge", "exec")) - own
    # Numbers alone are copied: a text might be a key.
    values = {
        name: function.__globals__.get(name) for name in sorted(used - {*function.__code__.co_freevars})
    }
    numbers = {name: x for name, x in values.items() if isinstance(x, int | float) and readings(repr(x))}
    if outside := used - numbers.keys():
        raise BadInputError(
            f"{function.__name__} uses {some(outside)} from outside its own body, so it cannot be saved. "
            f"Move those imports or definitions inside the function, or {way_out}"
        )
    return "".join(f"{name} = {value!r}\n" for name, value in numbers.items()) + source


def _globals(scope: SymbolTable) -> set[str]:
    names = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return names.union(*map(_globals, scope.get_children()))


def as_toml(value: object) -> str:
    """JSON spells a number, a switch and a line of text as TOML does."""
    if isinstance(value, str) and "\n" in value:
        return '"""\n' + "\n".join(as_toml(line)[1:-1] for line in value.split("\n")) + '"""'
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
