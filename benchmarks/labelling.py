"""From a key to the next item on screen, in JupyterLab and Chromium.

The packs are a small and a large one of pass or fail, and a large one rated from 1 to 5 on two
criteria. The browser times each answer, from its key's event to the first frame that holds the next
item or criterion. Another annotator has labelled every item, and this one a quarter. The screens
take turns, so that all meet the same load.
"""

import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

import evalkit
from benchmarks.measuring import HEADER, row
from evalkit._labelling.blind import Labelling
from evalkit._labelling.jupyterlab import serving
from evalkit._workspace import Workspace
from tests import workspaces
from tests.labelling.browser import CHROMIUM, Tab, chromium
from tests.labelling.studies import KINDS, Kind

SMALL, LARGE, KEYS, TARGET_MS, TARGET_RATIO = 100, 10_000, 100, 100, 1.5
PACKS = {
    f"{SMALL} items": (SMALL, KINDS["pass_fail"]),
    f"{LARGE:,} items": (LARGE, KINDS["pass_fail"]),
    f"{LARGE:,} items rated on two criteria": (LARGE, KINDS["graded"]),
}
TRANSCRIPT = [{"role": role, "content": "Some words to read. " * 20} for role in ("user", "assistant") * 5]
STOPWATCH = """screen => {
  window.times = [];
  let pressed, turn = screen.dataset.turn;
  screen.addEventListener("keydown", (event) => (pressed = event.key !== "b" && event.timeStamp), true);
  const moved = () => turn !== (turn = screen.dataset.turn);
  new MutationObserver(() => moved() && requestAnimationFrame(() => setTimeout(() => {
    if (pressed) window.times.push(performance.now() - pressed);
  }))).observe(screen, { attributeFilter: ["data-turn"] });
}"""


def session(root: Path, size: int, kind: Kind) -> Labelling:
    rows = workspaces.items(size, transcript=TRANSCRIPT)
    workspaces.study(root, rows=rows, labelled=False, keys=kind.keys, tables=kind.tables)
    for annotator, labelled in (("a", size // 4), ("b", size)):
        gold = dict.fromkeys(workspaces.truth(labelled), kind.labels[0])
        labels = [row for name in kind.criteria for row in workspaces.labels(gold, annotator, criterion=name)]
        evalkit.import_labels("s", labels, workspace=root)
    return Labelling(Workspace(root), "s", "a")


def milliseconds() -> list[list[float]]:
    with ExitStack() as stack:
        folder, tabs = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        sessions = [session(folder / name, *pack) for name, pack in PACKS.items()]
        labs = [stack.enter_context(serving(one, "label", False, None)) for one in sessions]
        browser = stack.enter_context(chromium())
        for lab in labs:
            # A window each, as the browser draws a tab in the background only once a second.
            tabs.append(Tab(browser.browser.new_context(), lab.url))
            tabs[-1].screen.evaluate(STOPWATCH)
        # Each answer is given and then revised, or the small pack would run out.
        for _ in range(KEYS // 2):
            for tab, (_, kind) in zip(tabs, PACKS.values(), strict=True):
                tab.press(f"{kind.high} b {kind.low}")
        return [tab.page.evaluate("window.times") for tab in tabs]


def main() -> None:
    if not CHROMIUM:
        raise SystemExit("This benchmark needs chromium on PATH.")
    times = milliseconds()
    if any(len(pack) != KEYS for pack in times):
        raise SystemExit("Not every key was timed.")
    small, large, _ = slowest = [statistics.quantiles(pack, n=20)[-1] for pack in times]
    print(HEADER)
    for name, slow, pack in zip(PACKS, slowest, times, strict=True):
        figure = f"{slow:.0f} ms (median {statistics.median(pack):.0f} ms)"
        what = f"Key to next item, {name}, 95th percentile of {KEYS} keys"
        row(what, figure, f"< {TARGET_MS} ms", slow < TARGET_MS)
    ratio = large / small
    row(
        f"Pass or fail, {LARGE:,} items against {SMALL}",
        f"{ratio:.2f}×",
        f"≤ {TARGET_RATIO}×",
        ratio <= TARGET_RATIO,
    )


if __name__ == "__main__":
    main()
