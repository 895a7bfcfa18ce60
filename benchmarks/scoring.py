"""`run` with one scorer and with three checks against a bare loop, and a pattern that backtracks."""

import json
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
CHECKS = """
[checks.valid]
scorer = "json_valid"
[checks.cites]
scorer = "contains"
column = "must_cite"
[checks.polite]
scorer = "not_contains"
expected = "sorry"
"""
BARE_CHECKS = """
import hashlib, json, pathlib

def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True

folder = pathlib.Path(__file__).parent
with open(folder / "cases.jsonl") as cases:
    must_cite = {case["case_id"]: case["must_cite"] for case in map(json.loads, cases)}
with open(folder / "outputs.jsonl") as outputs, open(folder / "results.jsonl", "w") as results:
    for row in map(json.loads, outputs):
        key, output = row["case_id"], row["output"]
        digest = hashlib.sha256(output.encode()).hexdigest()
        checks = dict(valid=is_json(output), cites=must_cite[key] in output, polite="sorry" not in output)
        line = {"case_id": key, "passed": all(checks.values()), "checks": checks, "sha256": digest}
        results.write(json.dumps(line) + "\\n")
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


def suite_of_checks(root: Path, size: int) -> Path:
    evalkit.init(root)
    (root / "protocols/suites/q.toml").write_text(
        f"pass_threshold = 0.5\nregression_threshold = 0.02\n{CHECKS}"
    )
    cases = ({"case_id": f"c{i}", "input": f"task {i}", "must_cite": f"order {i}"} for i in range(size))
    evalkit.publish("q", w.write_rows(root / "cases.jsonl", cases), workspace=root)
    replies = (
        json.dumps({"reply": f"Your order {i} has shipped." if i % 10 else "sorry"}) for i in range(size)
    )
    w.write_rows(
        root / "outputs.jsonl", ({"case_id": f"c{i}", "output": text} for i, text in enumerate(replies))
    )
    (root / "bare.py").write_text(BARE_CHECKS)
    return root


def peak_memory(root: Path) -> int:
    return int(subprocess.check_output([sys.executable, "-c", PEAK, *w.command(*RUN)], cwd=root))


def measure(what: str, small: Path, large: Path, most: float) -> int:
    """Print the rows, and give the larger run's peak memory."""
    ours, bare = medians(lambda: run(small), lambda: runpy.run_path(str(small / "bare.py")))
    ratio_row(f"`run` on {SMALL:,} {what} against a bare loop, in Python", ours, bare, most)
    ours, bare, many = medians(
        lambda: evalkit_command(small, *RUN),
        lambda: subprocess.run([sys.executable, small / "bare.py"], check=True),
        lambda: evalkit_command(large, *RUN),
        rounds=3,
    )
    ratio_row("The same as whole commands", ours, bare, most)
    ratio_row(f"The command on {LARGE:,} cases against {SMALL:,}", many, ours, 12)
    less, peak = peak_memory(small), peak_memory(large)
    row("Its peak memory, likewise", f"{peak / less:.1f}×", "≤ 10×", peak <= 10 * less)
    return peak


def run(root: Path) -> None:
    evalkit.run("q", root / "outputs.jsonl", subject="agent", workspace=root)


def main() -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (suite(Path(folder, str(size)), size) for size in (SMALL, LARGE))
        peak = measure("`exact` cases", small, large, 4)
        row("The same in all", f"{peak / 1e9:.2f} GB", "< 2 GB", peak < 2e9)
        checked = (suite_of_checks(Path(folder, f"checks {size}"), size) for size in (SMALL, LARGE))
        measure("cases with three rule checks", *checked, 2)

        w.suite(small, [{"case_id": "a", "expected": "(a+)+$"}], scorer="regex")
        w.write_rows(small / "outputs.jsonl", [{"case_id": "a", "output": "a" * 100_000 + "b"}])
        (seconds,) = medians(lambda: run(small))
        row("`run` with `(a+)+$` on 100,000 a's and a b", f"{seconds * 1000:.0f} ms", "< 1 s", seconds < 1)


if __name__ == "__main__":
    main()
