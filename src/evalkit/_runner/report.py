"""A record's notebook, run by papermill and frozen as `report.ipynb` and `report.html`.

The verdict is reached before the kernel starts, and the notebook is given only the record's id.
So no cell can change a verdict or an exit code, and no path or output becomes a parameter.
"""

import ast
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit._ledger import Render
from evalkit._rendering.blocks import Block
from evalkit._rendering.html import as_fragment
from evalkit._rendering.terminal import progress
from evalkit._runner.page import notebook_body, page
from evalkit._values.errors import BadInputError, BrokenRunError
from evalkit._workspace import Workspace

if TYPE_CHECKING:
    from nbformat import NotebookNode

_CELL_SECONDS = 1800
_FROZEN = (
    "This notebook is frozen: it is part of a record, and `evalkit verify` reports any change to it. To work "
    "with the record, set `record` to the name of this folder in the notebook of the same kind in notebooks/."
)


def assigned_names(source: str) -> set[str]:
    nodes = ast.walk(ast.parse(source))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _parameters(cells: Iterable[Mapping[str, Any]]) -> set[str]:
    return assigned_names(next((c["source"] for c in cells if "parameters" in c["metadata"]["tags"]), ""))


def notebook_source(path: Path) -> str:
    """A notebook without its outputs and its editor's notes, if it can show a record."""
    try:
        cells = [_bare(number, cell) for number, cell in enumerate(json.loads(path.read_bytes())["cells"])]
        takes_a_record = "record" in _parameters(cells)
    except (ValueError, KeyError, TypeError, AttributeError, SyntaxError):
        takes_a_record = False
    if not takes_a_record:
        raise BadInputError(
            f'notebooks/{path.name} must be a notebook whose cell tagged "parameters" sets `record`. '
            "Repair it, or delete it to use evalkit's own."
        )
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1) + "\n"


def _bare(number: int, cell: dict[str, Any]) -> dict[str, Any]:
    bare = {
        "cell_type": cell["cell_type"],
        "id": f"cell-{number}",
        "metadata": {"tags": cell["metadata"].get("tags", [])},
        "source": "".join(cell["source"]),
    }
    return bare | {"execution_count": None, "outputs": []} if cell["cell_type"] == "code" else bare


def renderer(workspace: Workspace, source: str, title: str, name: str = "The notebook") -> Render:
    """Runs a notebook on a record. A failure calls it by `name`."""

    def render(record: str) -> dict[str, bytes]:
        with progress("Making the report"):
            import nbformat

            notebook = _executed(workspace, source, record, name)
        for cell in notebook.cells:
            # Warnings name files of this machine.
            if "outputs" in cell:
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        notebook.cells.insert(0, nbformat.v4.new_markdown_cell(f"> {_FROZEN}", id="frozen"))  # type: ignore[no-untyped-call]
        notebook.metadata.papermill.update(input_path=None, output_path=None)
        text: str = nbformat.writes(notebook)  # type: ignore[no-untyped-call]
        body = notebook_body(notebook.cells[1:])
        return {"report.ipynb": f"{text}\n".encode(), "report.html": page(title, body)}

    return render


def keep_frozen(workspace: Workspace) -> None:
    """A kernel starts beside its notebook. If that is a record's, no editor may save this run over it."""
    for path in (
        Path.cwd().glob("*.ipynb") if Path.cwd().resolve().parent == workspace.root / "reports" else ()
    ):
        with suppress(OSError):
            path.chmod(path.stat().st_mode & ~0o222)
        if _FROZEN.encode() not in path.read_bytes():
            print(f"{_FROZEN} Do not save it.", file=sys.stderr)


def page_renderer(title: str, blocks: Callable[[str], Iterable[Block]]) -> Render:
    """A page with no notebook behind it. `blocks` is given the record's id."""
    return lambda record: {
        "report.html": page(title, f"<h1>{escape(title)}</h1>{as_fragment(blocks(record))}")
    }


def _executed(workspace: Workspace, source: str, record: str, name: str) -> "NotebookNode":
    import nbformat
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    class OwnKernel(AsyncKernelManager):
        """This interpreter: with no folders to search, no kernelspec of the user's can be found."""

        def __init__(self, **options: Any) -> None:
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            # With another backend, as CI jobs often set, the plots would be missing from the report.
            env = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
            await super().start_kernel(**options | quiet | {"cwd": str(workspace.root), "env": env})

    # A cell's error output may be hidden or come late, and papermill then names no cause. The reply has it.
    causes = []

    def note_cause(cell_index: int, execute_reply: dict[str, Any], **_: object) -> None:
        causes.append("cell {}: {ename}: {evalue}".format(cell_index, **execute_reply["content"]))

    notebook: NotebookNode = nbformat.reads(source, as_version=4)  # type: ignore[no-untyped-call]
    # What someone filled in to use the notebook by hand has no bearing on this record.
    cleared = dict.fromkeys(sorted(_parameters(notebook.cells) & {"outputs", "workspace"}))
    try:
        notebook = papermill.execute_notebook(
            notebook,
            None,
            parameters={"record": record} | cleared,
            kernel_manager_class=OwnKernel,
            execution_timeout=_CELL_SECONDS,
            shutdown_kernel="immediate",
            progress_bar=False,
            on_cell_error=note_cause,
        )
        # After sys.exit(0), papermill skips the remaining cells and reports success.
        if any(cell.metadata.papermill.get("status") != "completed" for cell in notebook.cells):
            raise RuntimeError("a cell ended the notebook early")
    except (papermill.PapermillExecutionError, RuntimeError, TimeoutError) as error:
        raise BrokenRunError(
            f"{name} failed ({causes[-1] if causes else error}). The verdict is recorded, but has no HTML "
            f"report. Read it with `evalkit show {record}`, and add --render to make the report again."
        ) from None
    return notebook
