"""Guarding a notebook against what `papermill -p` lets through."""

import os
from itertools import pairwise
from pathlib import Path

from evalkit._runner.report import assigned_names
from evalkit._values.errors import BadInputError
from evalkit._values.wording import some
from evalkit._workspace import Workspace

_INJECTED = "# Parameters\n"


def _cells_run() -> list[str]:
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    return [*filter(None, shell.history_manager.input_hist_parsed)] if shell and shell.history_manager else []


def refuse_unknown() -> None:
    """papermill only warns of a parameter that the notebook lacks, and runs on with the default."""
    # papermill puts its own cell straight after the notebook's defaults.
    for defaults, injected in pairwise(_cells_run()):
        known = assigned_names(defaults) if injected.startswith(_INJECTED) else None
        if known is not None and (unknown := assigned_names(injected) - known):
            raise BadInputError(f"Unknown parameter {some(unknown)}. This notebook takes {some(known, 20)}.")


def set_by_a_program(*values: object) -> bool:
    """Whether papermill gave parameters. nbval keeps no history, so there only their values tell."""
    cells = _cells_run()
    return any(cell.startswith(_INJECTED) for cell in cells) if cells else any(values)


def text(name: str, value: object, *, required: bool = False) -> str:
    """`-p` turns 007 into 7, and what was typed cannot be recovered."""
    if value is None or value == "":
        if required:
            raise BadInputError(f"Set the parameter {name}, in the first code cell or with papermill's -p.")
        return ""
    if not isinstance(value, str | os.PathLike):
        raise BadInputError(
            f"The parameter {name} must be text, but it is {value!r}. Put it in quotes, or pass it with "
            "papermill's -r, since -p turns some text into numbers."
        )
    return str(value)


def texts(name: str, value: object) -> list[str]:
    return [
        found for one in (value if isinstance(value, list | tuple) else [value]) if (found := text(name, one))
    ]


def file(workspace: Workspace, name: str) -> Path:
    """JupyterLab starts a kernel in notebooks/, while the manual's paths start at the workspace."""
    places = dict.fromkeys(folder / Path(name).expanduser() for folder in (Path.cwd(), workspace.root))
    for path in places:
        if path.exists():
            return path
    raise BadInputError(f"There is no file {' or '.join(map(str, places))}. Correct the path.")


def flag(name: str, value: object) -> bool:
    """`-p` leaves `false` a string, which Python takes for true."""
    if (word := str(value).lower()) not in ("true", "false", "1", "0"):
        raise BadInputError(f"The parameter {name} must be true or false, but it is {value!r}.")
    return word in ("true", "1")


def number(name: str, value: object) -> float | None:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    raise BadInputError(f"The parameter {name} must be a number, but it is {value!r}.")
