"""The gate with its HTML report, against the least that a notebook with statistics and a plot costs."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import nbformat

import evalkit
from benchmarks.measuring import HEADER, evalkit_command, medians, ratio_row
from tests import workspaces as w

CASES = 1000
CELL = "import matplotlib.pyplot as plt, pandas, {}\nplt.plot([1, 2, 3])\nplt.show()"
# The bare package loads no statistics, so it is the harder one to match.
MODULES = ("statsmodels.api", "statsmodels")


def papermill(root: Path, module: str) -> None:
    cell = nbformat.v4.new_code_cell(CELL.format(module))
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), root / "cell.ipynb")
    command = [sys.executable, "-m", "papermill", "cell.ipynb", "out.ipynb", "-k", "python3", "-l", "python"]
    subprocess.run(command, cwd=root, check=True, capture_output=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        evalkit.init(root)
        w.suite(root, [case | {"family": f"family {i % 5}"} for i, case in enumerate(w.cases(CASES))])
        w.pinned(root, w.outputs(CASES, wrong=range(50)))
        w.write_rows(root / "outputs.jsonl", w.outputs(CASES, wrong=range(20, 80)))
        ours, *others = medians(
            partial(evalkit_command, root, "gate", "q", "outputs.jsonl", "--subject", "agent"),
            *(partial(papermill, root, module) for module in MODULES),
        )
    print(HEADER)
    for module, theirs in zip(MODULES, others, strict=True):
        what = f"`gate` on {CASES:,} cases with HTML, against papermill on pandas, `{module}` and a plot"
        ratio_row(what, ours, theirs, 1.5)


if __name__ == "__main__":
    main()
