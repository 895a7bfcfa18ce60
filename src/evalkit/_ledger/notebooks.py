"""Telling a notebook that was only opened and saved from one that was changed.

Jupyter rewrites metadata on its own: the kernel's name and version, which cells are folded, when and in what
order they ran. A seal is a hash of bytes, so the check is to undo that, and see whether the sealed bytes come
back.
"""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_IPYKERNEL = {
    "codemirror_mode": {"name": "ipython", "version": 3},
    "file_extension": ".py",
    "mimetype": "text/x-python",
    "name": "python",
    "nbconvert_exporter": "python",
    "pygments_lexer": "ipython3",
}


def plain(data: bytes) -> bytes:
    """An executed notebook, without what Jupyter may rewrite."""
    notebook = _executed(data)
    for number, cell in enumerate((cell for cell in notebook["cells"] if "outputs" in cell), 1):
        cell["metadata"].pop("execution", None)
        for part in (part for part in (cell, *cell["outputs"]) if "execution_count" in part):
            part["execution_count"] = number
    return _as_jupyter_writes(notebook)


def before_saving(data: bytes) -> Iterator[bytes]:
    """What evalkit may have written, if Jupyter then saved it as `data`."""
    try:
        if _as_jupyter_writes(json.loads(data)) != data.replace(b"\r\n", b"\n"):
            return
        notebook, as_sealed_today = _executed(data), plain(data)
        registered = notebook | {"cells": [*map(_unexecuted, notebook["cells"])]}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return
    if "papermill" not in notebook["metadata"]:
        yield f"{json.dumps(registered, indent=1)}\n".encode()
    yield as_sealed_today
    # Release 1.1 sealed the times at which the cells ran.
    yield _as_jupyter_writes(notebook)
    # Release 1.0 sealed the version of Python too, and a reader's kernel puts its own in that place.
    notebook["metadata"]["language_info"] = _IPYKERNEL | {"version": "PYTHON_VERSION"}
    start, _, end = _as_jupyter_writes(notebook).rpartition(b"PYTHON_VERSION")
    for version in product(range(11, 17), range(30)):
        yield start + b"3.%d.%d" % version + end


def _executed(data: bytes) -> dict[str, Any]:
    # JavaScript has one kind of number, so a browser saves 1.0 as 1.
    notebook: dict[str, Any] = json.loads(
        data, parse_float=lambda x: int(f) if (f := float(x)).is_integer() else f
    )
    for part in (notebook, *notebook["cells"]):
        kept = ("papermill", "widgets") if part is notebook else ("papermill", "execution", "tags")
        part["metadata"] = {key: value for key, value in part["metadata"].items() if key in kept}
        if isinstance((timing := part["metadata"].get("papermill", {})).get("duration"), int):
            timing["duration"] = float(timing["duration"])
    for cell in notebook["cells"]:
        cell["metadata"].setdefault("tags", [])
    notebook["metadata"]["kernelspec"] = _KERNEL
    return notebook


def _unexecuted(cell: dict[str, Any]) -> dict[str, Any]:
    bare = {key: cell[key] for key in ("cell_type", "id", "metadata")} | {"source": "".join(cell["source"])}
    return bare | {key: cell[key] for key in ("execution_count", "outputs") if key in cell}


def _as_jupyter_writes(notebook: object) -> bytes:
    return f"{json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)}\n".encode()
