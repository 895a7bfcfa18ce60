"""From a key to the next item on screen, in JupyterLab and Chromium, for a small and a large pack.

The browser times each key, from its event to the first frame that holds the next item. Another
annotator has labelled every item, and this one a quarter. The two screens take turns,
so that both meet the same load.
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

SMALL, LARGE, KEYS, TARGET_MS, TARGET_RATIO = 100, 10_000, 100, 100, 1.5
TRANSCRIPT = [{"role": role, "content": "Some words to read. " * 20} for role in ("user", "assistant") * 5]
STOPWATCH = """screen => {
  window.times = [];
  let pressed;
  screen.addEventListener("keydown", (event) => (pressed = event.key !== "b" && event.timeStamp), true);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => {
    if (pressed) window.times.push(performance.now() - pressed);
  }))).observe(screen, { attributeFilter: ["data-turn"] });
}"""


def study(root: Path, size: int) -> Labelling:
    workspaces.study(root, rows=workspaces.items(size, transcript=TRANSCRIPT), labelled=False)
    labels = workspaces.labels(workspaces.truth(size // 4), "a") + workspaces.labels(
        workspaces.truth(size), "b"
    )
    evalkit.import_labels("s", labels, workspace=root)
    return Labelling(Workspace(root), "s", "a")


def milliseconds() -> list[list[float]]:
    with ExitStack() as stack:
        folder, tabs = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        labs = [
            stack.enter_context(serving(study(folder / str(size), size), "label", False, None))
            for size in (SMALL, LARGE)
        ]
        browser = stack.enter_context(chromium())
        for lab in labs:
            # A window each, as the browser draws a tab in the background only once a second.
            tabs.append(Tab(browser.browser.new_context(), lab.url))
            tabs[-1].screen.evaluate(STOPWATCH)
        # Each item is labelled and then revised, or the small pack would run out.
        for key in "pbf" * (KEYS // 2):
            for tab in tabs:
                tab.press(key)
        return [tab.page.evaluate("window.times") for tab in tabs]


def main() -> None:
    if not CHROMIUM:
        raise SystemExit("This benchmark needs chromium on PATH.")
    times = milliseconds()
    if any(len(pack) != KEYS for pack in times):
        raise SystemExit("Not every key was timed.")
    small, large = (statistics.quantiles(pack, n=20)[-1] for pack in times)
    print(HEADER)
    for size, slow, pack in zip((SMALL, LARGE), (small, large), times, strict=True):
        what = f"Key to next item, {size:,} items, 95th percentile of {KEYS} keys"
        figure = f"{slow:.0f} ms (median {statistics.median(pack):.0f} ms)"
        row(what, figure, f"< {TARGET_MS} ms", slow < TARGET_MS)
    ratio = large / small
    row(
        f"The same, {LARGE:,} items against {SMALL}",
        f"{ratio:.2f}×",
        f"≤ {TARGET_RATIO}×",
        ratio <= TARGET_RATIO,
    )


if __name__ == "__main__":
    main()
