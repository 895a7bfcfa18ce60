"""Drawing a pack from a large pool with recorded verdicts, against only reading the two files."""

import itertools
import sys
import tempfile
from pathlib import Path

import evalkit
from benchmarks.measuring import HEADER, medians, ratio_row
from evalkit._readers import Role, read_table
from tests import workspaces as w


def write_files(folder: Path, size: int) -> None:
    with (folder / "pool.csv").open("w") as pool, (folder / "verdicts.csv").open("w") as verdicts:
        pool.write("task_id,family,input,output\n")
        verdicts.write("task_id,judge,label\n")
        for i in range(size):
            pool.write(f"t{i},f{i % 12},What is the answer to question {i}?,The answer to it is {i * 7}.\n")
            verdicts.write(f"t{i},judge,{'pass' if i % 5 else 'fail'}\n")


def read(folder: Path) -> None:
    """With evalkit's own reader, as far as a list for each column."""
    for name, role, columns in (
        ("pool.csv", Role.ITEMS, ["family", "input", "output"]),
        ("verdicts.csv", Role.VERDICTS, ["judge", "label"]),
    ):
        table = read_table(folder / name, role=role, required=["task_id", *columns])
        table.ids("task_id", unique=True)
        for column in columns:
            table.texts(column)


def draw(folder: Path, root: Path) -> None:
    evalkit.init(root)
    (root / "protocols/judges.toml").write_text(w.JUDGES)
    w.write_protocol(root, keys="dev_share = 0.4")
    evalkit.register("s", workspace=root)
    evalkit.pack("s", folder / "pool.csv", sample=300, verdicts=folder / "verdicts.csv", workspace=root)


def main(size: int = 1_000_000) -> None:
    print(HEADER)
    with tempfile.TemporaryDirectory() as name:
        folder, numbers = Path(name), itertools.count()
        write_files(folder, size)
        drawing, reading = medians(lambda: draw(folder, folder / str(next(numbers))), lambda: read(folder))
        ratio_row(f"Drawing 300 from a pool of {size:,}, against reading it", drawing, reading, 2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
