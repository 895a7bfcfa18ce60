"""A study of 100 rounds of 30 items, against one round of 3,000."""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import evalkit
from benchmarks.measuring import HEADER, evalkit_command, ratio_row
from tests import workspaces as w


def study(root: Path, rounds: int, size: int) -> Path:
    """Labelled to the end, and calibrated but for its last round."""
    w.study(root, "other", labelled=False)
    w.write_protocol(root)
    evalkit.register("s", workspace=root)
    items, truth = w.items(rounds * size), [*w.truth(rounds * size).items()]
    for start in range(0, rounds * size, size):
        gold = dict(truth[start : start + size])
        evalkit.pack("s", items[start : start + size], round=f"w{start}" if start else None, workspace=root)
        evalkit.import_labels("s", w.labels(gold), workspace=root)
        given = w.write_rows(root / "verdicts.jsonl", w.verdicts(gold, wrong=set([*gold][::30])))
        if start + size < rounds * size:
            w.calibrate(root, given)
    return root


def main() -> None:
    print(HEADER)
    commands = {"calibrate": ("s", "--verdicts", "verdicts.jsonl", "--no-notebook"), "status": ()}
    with tempfile.TemporaryDirectory() as folder:
        sources = [study(Path(folder, f"rounds{n}"), n, 3000 // n) for n in (100, 1)]
        times = {(name, source): [] for name in commands for source in sources}
        for turn in range(5):
            for source in sources:
                root = shutil.copytree(source, f"{source}-{turn}")
                for name, arguments in commands.items():
                    start = time.perf_counter()
                    evalkit_command(root, name, *arguments)
                    times[name, source].append(time.perf_counter() - start)
        for name in commands:
            figures = (median(times[name, source]) for source in sources)
            ratio_row(f"`{name}` on 100 rounds of 30, against one of 3,000", *figures, 2)


if __name__ == "__main__":
    main()
