"""What it costs a gate to check a standing against today's gold, beside release 1.1, which did not."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import HEADER, medians, ratio_row
from tests import workspaces as w

RELEASE = "2a25179a95675aaef07b3fe8ae4cd2f15144fab8"
PROJECT = Path(__file__).parents[1]
SET_UP = """
import sys, pathlib, workspaces as w
root, gold = pathlib.Path(sys.argv[1]), w.truth(10_000)
w.study(root, rows=w.items(10_000), gold=gold)
w.calibrate(root, w.verdicts(gold, wrong=set(list(gold)[::21])))
w.suite(root, scorer="llm_judge", judge="judge", study="s")
w.write_rows(root / "outputs.jsonl", w.outputs())
w.write_rows(root / "verdicts.jsonl", [row | {"label": "pass"} for row in w.outputs()])
"""
GATE = ("gate", "q", "outputs.jsonl", "--subject", "agent", "--verdicts", "verdicts.jsonl")


def python(source: Path, *arguments: object) -> None:
    paths = os.pathsep.join([str(source / "src"), str(PROJECT / "tests")])
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "src", "notebooks"], cwd=PROJECT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(released := Path(folder, "released"), filter="data")
        roots = {source: Path(folder, f"workspace of {source.name}") for source in (PROJECT, released)}
        for source, root in roots.items():
            python(source, "-c", SET_UP, root)

        def compare(what: str, *flags: str) -> None:
            gates = []
            for source, root in roots.items():
                words = [root / word if word.endswith(".jsonl") else word for word in GATE]
                gates.append(partial(python, source, "-m", "evalkit", *words, *flags, "--workspace", root))
            ratio_row(f"{what}, against release 1.1", *medians(*gates, rounds=7), 1.2)

        compare("`gate` on a study of 10,000 items")
        compare("The same, with `--no-notebook`", "--no-notebook")
        for source, root in roots.items():
            revised = w.write_rows(root / "revised.jsonl", w.labels({"t000": False}))
            python(source, "-m", "evalkit", "import", "s", revised, "--revise", "--workspace", root)
        compare("`gate` after a label was corrected, until the next `calibrate`")
        compare("The same, with `--no-notebook`", "--no-notebook")


if __name__ == "__main__":
    main()
