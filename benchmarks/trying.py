"""`evalkit try` on cached items against `evalkit status`, as whole commands."""

import tempfile
from pathlib import Path

import evalkit
from benchmarks.measuring import HEADER, evalkit_command, medians, ratio_row
from evalkit._study.study import Study
from evalkit._workspace import Workspace
from tests import workspaces as w
from tests.loopback import Loopback, shown, verdict

ITEMS = 200


def answer(prompt: str) -> str:
    """Wrong on one item in nine."""
    number = int(shown(prompt).split()[1])
    return verdict((number % 2 == 0) != (number % 9 == 0))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Loopback(answer) as server:
        root, keys, toml = Path(folder), "dev_share = 0.5", server.toml("judge")
        w.study(root, rows=w.items(5 * ITEMS // 2), judges_toml=toml, keys=keys, labelled=False)
        study, truth = Study(Workspace.find(root), "s"), w.truth(5 * ITEMS // 2)
        labelled = [*sorted(study.dev)[:ITEMS], *study.holdout]
        evalkit.import_labels("s", w.labels({key: truth[key] for key in labelled}), workspace=root)
        evalkit.try_judge("s", workspace=root)
        times = medians(
            lambda: evalkit_command(root, "try", "s"), lambda: evalkit_command(root, "status"), rounds=9
        )
        if server.calls != ITEMS:
            raise SystemExit("The items did not all come from the cache.")
    print(HEADER)
    ratio_row(f"`try` on {ITEMS} cached items, against `status`", *times, 1.2)


if __name__ == "__main__":
    main()
