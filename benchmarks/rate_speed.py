"""`rate` on 1,000,000 rows, against reading them: python -m benchmarks.rate_speed"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import evalkit
from benchmarks.measuring import HEADER, medians, ratio_row
from evalkit._readers import Role, read_table

ROWS = 1_000_000
NAMES = np.array(["complied", "partly", "refused"])


def write(path, labelled):
    rng = np.random.default_rng(0)
    gold, row = rng.choice(3, ROWS, p=(0.6, 0.1, 0.3)), np.arange(ROWS)
    columns = {
        "id": row,
        "system": np.char.add("system-", (row % 5).astype(str)),
        "cluster": row // 5,
        "person": np.where(rng.random(ROWS) < labelled / ROWS, NAMES[gold], ""),
        "judge": NAMES[np.where(rng.random(ROWS) < 0.8, gold, rng.choice(3, ROWS))],
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def compare(path):
    """Reading is evalkit's own, of the four columns that `rate` uses, as text."""
    needed = ["system", "cluster", "person", "judge"]

    def read():
        table = read_table(path, role=Role.RATINGS, required=needed)
        return [table.words(name) for name in needed]

    return medians(lambda: evalkit.rate(path, people="person", judge="judge", by="system"), read, rounds=3)


if __name__ == "__main__":
    print(HEADER)
    with TemporaryDirectory() as folder:
        for labelled in (1000, ROWS):
            write(path := Path(folder, "table.csv"), labelled)
            ratio_row(
                f"`rate` on {ROWS:,} rows with {labelled:,} labels, against reading them", *compare(path), 2
            )
