"""How commands slow down as a workspace's records, and a study's items, pile up."""

import itertools
import shutil
import tempfile
from functools import partial
from pathlib import Path

import evalkit
from benchmarks.measuring import HEADER, evalkit_command, medians, ratio_row
from evalkit._ledger import Ledger
from evalkit._ledger.folder import RECORD, evidence_in
from evalkit._workspace import Workspace
from tests import workspaces as w

GATE = ("gate", "q", "outputs.jsonl", "--subject", "agent", "--no-notebook")


def with_records(root: Path, size: int) -> Path:
    """A study and a suite, whose gates fill the workspace. Every hundredth gate is pinned."""
    w.calibrate(w.study(root))
    w.pinned(w.suite(root))
    w.write_rows(root / "outputs.jsonl", w.outputs())
    count = len(w.records(root))
    while count < size:
        gate, count = w.gate(root), count + 1
        if count % 100 == 99:
            evalkit.baseline(gate.id, workspace=root)
            count += 1
    return root


def with_judged_gates(root: Path, size: int) -> Path:
    """Gates whose recorded judge's verdicts stand, so that each later gate has to find them."""
    w.calibrate(w.study(root))
    w.suite(root, scorer="llm_judge", judge="judge", study="s")
    verdicts = [{"case_id": case["case_id"], "judge": "judge", "label": "pass"} for case in w.cases()]
    w.write_rows(root / "outputs.jsonl", w.outputs())
    w.write_rows(root / "verdicts.jsonl", verdicts)
    # Copies of one gate are quicker to make, and as costly to read.
    gate, ledger = w.gate(root, verdicts=verdicts), Ledger(Workspace(root))
    files = evidence_in(root / "reports" / gate.id)
    del files[RECORD]
    for _ in range(size - len(w.records(root))):
        ledger.add(gate, files)
    return root


def in_a_fresh_checkout(root: Path, *arguments: str) -> None:
    shutil.rmtree(root / ".evalkit", ignore_errors=True)
    evalkit_command(root, *arguments)


def study_files(folder: Path, size: int) -> Path:
    gold = w.truth(size)
    folder.mkdir()
    w.write_rows(folder / "items", [item | {"family": f"f{i % 5}"} for i, item in enumerate(w.items(size))])
    w.write_rows(folder / "labels", w.labels(gold))
    w.write_rows(folder / "verdicts", w.verdicts(gold, wrong=set(list(gold)[::21])))
    return folder


def whole_study(files: Path, numbers: "itertools.count[int]") -> None:
    """In this process and without the notebook, so that no fixed cost flatters the ratio."""
    root = w.study(files / f"workspace{next(numbers)}", rows=files / "items", labelled=False)
    evalkit.import_labels("s", files / "labels", workspace=root)
    if w.calibrate(root, files / "verdicts").outcome != "graduated":
        raise SystemExit("The judge should have graduated.")


def main() -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        roots = [with_records(Path(folder, f"records{size}"), size) for size in (10_000, 10)]
        for name, arguments in (("gate --no-notebook", GATE), ("status", ("status",))):
            many, few = medians(*(partial(evalkit_command, root, *arguments) for root in roots))
            ratio_row(f"`{name}` with 10,000 records against 10", many, few, 2)
        roots = [with_judged_gates(Path(folder, f"judged{size}"), size) for size in (10_000, 10)]
        judged = (*GATE, "--verdicts", "verdicts.jsonl")
        many, few = medians(*(partial(in_a_fresh_checkout, root, *judged) for root in roots))
        ratio_row("The same `gate`, with a recorded judge, in a fresh checkout", many, few, 3)
        studies = [study_files(Path(folder, f"items{size}"), size) for size in (100_000, 10_000)]
        large, small = medians(
            *(partial(whole_study, files, itertools.count()) for files in studies), rounds=3
        )
        ratio_row("A study from `register` to `calibrate`, 100,000 items against 10,000", large, small, 12)


if __name__ == "__main__":
    main()
