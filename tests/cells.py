"""Run All without a kernel, which would take seconds to start."""

import contextlib
import io
from unittest import mock

import nbformat
from matplotlib import pyplot


def run_all(path, edits=None, **parameters):
    """The notebook's variables, with what it printed as `printed`. `edits` replaces text in its cells."""
    names, printed = {}, io.StringIO()
    pyplot.switch_backend("agg")
    shown = mock.patch("IPython.display.display", lambda result: print(result._repr_html_()))
    with contextlib.chdir(path.parent), contextlib.redirect_stdout(printed), shown:
        for cell in nbformat.read(path, as_version=4).cells:
            for old, new in (edits or {}).items():
                cell.source = cell.source.replace(old, new)
            if cell.cell_type == "code":
                # `Judge.save` reads a function's source, as a kernel lets it.
                (file := path.with_name(f".{cell.id}.py")).write_text(cell.source, encoding="utf-8")
                exec(compile(cell.source, file, "exec"), names)
                names |= parameters if "parameters" in cell.metadata.get("tags", ()) else {}
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")
    return names | {"printed": printed.getvalue()}
