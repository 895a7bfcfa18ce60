"""The gate with its HTML report, against the least that a notebook with statistics and a plot costs."""

import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

import evalkit
from benchmarks.measuring import HEADER, evalkit_command, medians, ratio_row
from tests import workspaces as w

CASES = 1000
CELL = """
import matplotlib.pyplot as plt
import pandas
import statsmodels.api

plt.plot([1, 2, 3])
plt.show()
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        evalkit.init(root)
        w.suite(root, [case | {"family": f"family {i % 5}"} for i, case in enumerate(w.cases(CASES))])
        w.pinned(root, w.outputs(CASES, wrong=range(50)))
        w.write_rows(root / "outputs.jsonl", w.outputs(CASES, wrong=range(20, 80)))
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
        nbformat.write(notebook, root / "cell.ipynb")
        papermill = [
            sys.executable,
            "-m",
            "papermill",
            "cell.ipynb",
            "out.ipynb",
            "-k",
            "python3",
            "-l",
            "python",
        ]
        ours, theirs = medians(
            lambda: evalkit_command(root, "gate", "q", "outputs.jsonl", "--subject", "agent"),
            lambda: subprocess.run(papermill, cwd=root, check=True, capture_output=True),
        )
    print(HEADER)
    ratio_row(f"`gate` on {CASES:,} cases with HTML, against papermill on one cell", ours, theirs, 1.5)


if __name__ == "__main__":
    main()
