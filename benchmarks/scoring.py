"""`run` on many `exact` cases against a bare loop, and a pattern that makes `re` backtrack."""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import evalkit
from benchmarks.measuring import HEADER, evalkit_command, medians, ratio_row, row
from tests import workspaces as w

SMALL, LARGE = 100_000, 1_000_000
BARE_LOOP = """
import hashlib, json, pathlib

folder = pathlib.Path(__file__).parent
with open(folder / "cases.jsonl") as cases:
    expected = {case["case_id"]: case["expected"] for case in map(json.loads, cases)}
with open(folder / "outputs.jsonl") as outputs, open(folder / "results.jsonl", "w") as results:
    for row in map(json.loads, outputs):
        passed = row["output"].strip() == expected[row["case_id"]].strip()
        digest = hashlib.sha256(row["output"].encode()).hexdigest()
        results.write(json.dumps({"case_id": row["case_id"], "passed": passed, "sha256": digest}) + "\\n")
"""
# A process's peak memory starts from its parent's, so a small process starts the command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
RUN = ("run", "q", "outputs.jsonl", "--subject", "agent")


def suite(root: Path, size: int) -> Path:
    evalkit.init(root)
    w.suite(root, w.write_rows(root / "cases.jsonl", w.cases(size)))
    w.write_rows(root / "outputs.jsonl", w.outputs(size, wrong=range(0, size, 10)))
    (root / "bare.py").write_text(BARE_LOOP)
    return root


def run(root: Path) -> None:
    evalkit.run("q", root / "outputs.jsonl", subject="agent", workspace=root)


def main() -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (suite(Path(folder, str(size)), size) for size in (SMALL, LARGE))
        what = f"`run` on {SMALL:,} `exact` cases against a bare loop"
        ours, bare = medians(lambda: run(small), lambda: runpy.run_path(str(small / "bare.py")))
        ratio_row(f"{what}, in Python", ours, bare, 4)
        ours, bare, many = medians(
            lambda: evalkit_command(small, *RUN),
            lambda: subprocess.run([sys.executable, small / "bare.py"], check=True),
            lambda: evalkit_command(large, *RUN),
            rounds=3,
        )
        ratio_row("The same as whole commands", ours, bare, 4)
        ratio_row(f"The command on {LARGE:,} cases against {SMALL:,}", many, ours, 12)
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *w.command(*RUN)], cwd=large))
        row("Its peak memory", f"{peak / 1e9:.2f} GB", "< 2 GB", peak < 2e9)

        w.suite(small, [{"case_id": "a", "expected": "(a+)+$"}], scorer="regex")
        w.write_rows(small / "outputs.jsonl", [{"case_id": "a", "output": "a" * 100_000 + "b"}])
        (seconds,) = medians(lambda: run(small))
        row("`run` with `(a+)+$` on 100,000 a's and a b", f"{seconds * 1000:.0f} ms", "< 1 s", seconds < 1)


if __name__ == "__main__":
    main()
