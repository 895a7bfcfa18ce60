"""How close judging comes to concurrency ÷ latency, against a loopback server in its own process."""

import multiprocessing
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.measuring import HEADER, row
from evalkit._judges import JudgeSettings, grade
from evalkit._values.item_view import ItemView
from tests.loopback import Loopback, Say, verdict

CONCURRENCY, LATENCY, ITEMS, TARGET = 16, 0.2, 800, 0.85
PROVIDERS = ("openai", "anthropic")


def serve(parent: Connection) -> None:
    with Loopback(lambda prompt: Say(verdict(True), delay=LATENCY)) as server:
        parent.send([server.settings(provider, concurrency=CONCURRENCY) for provider in PROVIDERS])
        parent.recv()


def share_of_ideal(settings: JudgeSettings) -> float:
    views = [ItemView(input=f"Question {n}", output="An answer. " * 100) for n in range(ITEMS)]
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder) / "verdicts.sqlite"
        grade(settings, [ItemView(output="Loads the SDK.")], cache=cache)
        start = time.perf_counter()
        grading = grade(settings, views, cache=cache)
        seconds = time.perf_counter() - start
    if grading.usage.calls != ITEMS or not all(v.passed for v in grading.verdicts):
        raise SystemExit("Not every item was judged.")
    return ITEMS / seconds / (CONCURRENCY / LATENCY)


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    print(HEADER)
    for settings in ours.recv():
        share = share_of_ideal(settings)
        what = f"Judging by {settings.provider}, {CONCURRENCY} at a time, {LATENCY * 1000:.0f} ms each"
        row(what, f"{share:.1%} of concurrency ÷ latency", f"≥ {TARGET:.0%}", share >= TARGET)
    ours.send("done")


if __name__ == "__main__":
    main()
