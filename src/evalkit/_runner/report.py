"""A record's notebook, run by papermill and frozen as `report.ipynb` and `report.html`.

The verdict is reached before the kernel starts, and the notebook is given only the record's id.
So no cell can change a verdict or an exit code, and no path or output becomes a parameter.
"""

import ast
import json
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit._errors import BadInputError, BrokenRunError
from evalkit._ledger import Render
from evalkit._workspace import Workspace

if TYPE_CHECKING:
    from nbformat import NotebookNode

_CELL_SECONDS = 1800


def assigned_names(source: str) -> set[str]:
    nodes = ast.walk(ast.parse(source))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def notebook_source(path: Path) -> str:
    """A notebook without its outputs and its editor's notes, if it can show a record."""
    try:
        cells = [_bare(number, cell) for number, cell in enumerate(json.loads(path.read_bytes())["cells"])]
        defaults = [cell["source"] for cell in cells if "parameters" in cell["metadata"]["tags"]]
        takes_a_record = "record" in assigned_names("".join(defaults[:1]))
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


def renderer(workspace: Workspace, source: str, title: str) -> Render:
    def render(record: str) -> dict[str, bytes]:
        import nbformat

        notebook = _executed(workspace, source, record)
        for cell in notebook.cells:
            # Warnings name files of this machine.
            if "outputs" in cell:
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        notebook.metadata.papermill.update(input_path=None, output_path=None)
        text: str = nbformat.writes(notebook)  # type: ignore[no-untyped-call]
        return {"report.ipynb": f"{text}\n".encode(), "report.html": _page(notebook, title).encode()}

    return render


def _executed(workspace: Workspace, source: str, record: str) -> "NotebookNode":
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
            await super().start_kernel(**options | quiet | {"cwd": str(workspace.root)})

    try:
        notebook: NotebookNode = papermill.execute_notebook(
            nbformat.reads(source, as_version=4),  # type: ignore[no-untyped-call]
            None,
            parameters={"record": record},
            kernel_manager_class=OwnKernel,
            execution_timeout=_CELL_SECONDS,
            shutdown_kernel="immediate",
            progress_bar=False,
        )
        # After sys.exit(0), papermill skips the remaining cells and reports success.
        if any(cell.metadata.papermill.get("status") != "completed" for cell in notebook.cells):
            raise RuntimeError("a cell ended the notebook early")
    except (papermill.PapermillExecutionError, RuntimeError, TimeoutError) as error:
        failed = isinstance(error, papermill.PapermillExecutionError)
        cause = (f"cell {error.cell_index}: {error.ename}: {error.evalue}") if failed else error  # type: ignore[union-attr]
        raise BrokenRunError(
            f"The notebook failed ({cause}). The verdict is recorded without a report: "
            f"see `evalkit show {record}`."
        ) from None
    return notebook


def _page(notebook: "NotebookNode", title: str) -> str:
    from markdown_it import MarkdownIt
    from nbconvert import TemplateExporter

    exporter = TemplateExporter(  # type: ignore[no-untyped-call]
        template_name="base",
        raw_template=Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8"),
        filters={"markdown": MarkdownIt("js-default").render},
        exclude_input=True,
        exclude_raw=True,
    )
    page, _ = exporter.from_notebook_node(notebook, resources={"title": title})
    return page
